"""Results as Markdown tables."""


def row(*cells: object, decimals: int = 1) -> None:
    texts = (f"{cell:.{decimals}f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|")


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
