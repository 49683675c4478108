from oddwatch.commands import options


def demo(seconds: options.Seconds = None) -> None:
    """Watch oddwatch find faults in a simulated plant. Needs no broker.

    When standard output is not a terminal, it prints the events as JSON lines.
    """
    from oddwatch.demo.show import run_demo

    run_demo(seconds)
