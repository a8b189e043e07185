"""`signoff serve`."""

from gateway.cli.common import ConfigPath, with_gateway


def serve(config: ConfigPath = None) -> None:
    """Migrate the database and run."""
    import logging

    from gateway.cli import server

    logging.basicConfig(level=logging.WARNING)
    with_gateway(config, server.serve)
