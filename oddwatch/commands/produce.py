from oddwatch.commands import options


def produce(
    files: options.Files,
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    input: options.Input = None,
    app_id: options.AppId = None,
    key: options.Key = None,
    time: options.Time = None,
    fields: options.Fields = None,
    ignore: options.Ignore = None,
) -> None:
    """Send the readings in files to the input topic.

    A worker with the same settings then sees what replay sees.
    """
    flags = dict(locals())
    from oddwatch.files.source import find_sources
    from oddwatch.files.upload import produce_files
    from oddwatch.settings import load_settings

    del flags["files"]
    settings = load_settings(**flags)
    produce_files(find_sources(files), settings)
