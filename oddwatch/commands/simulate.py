from oddwatch.commands import options
from oddwatch.signals import stop_on_signals
from oddwatch.terminal import say


def simulate(
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    input: options.Input = None,
    seconds: options.Seconds = None,
) -> None:
    """Send the demo's simulated plant to your own broker.

    Ten minutes of healthy history go first, then live readings with planted faults.
    """
    stop = stop_on_signals()
    from oddwatch.demo.feed import feed
    from oddwatch.settings import load_settings

    worker = load_settings(config, bootstrap_servers=bootstrap_servers, input=input).worker
    for moment in feed(worker, stop, seconds):
        if fault := moment.planted:
            say(f"Planted in {fault.sensor.key} {fault.sensor.field}: {fault.trouble}")
