"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """Escapes control characters, so that a key or a file's name cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
