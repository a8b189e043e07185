"""`signoff audit`."""

from gateway.cli import common
from gateway.cli.common import AsJson, ConfigPath

app = common.group("Check and export the audit chain.")


@app.command()
def verify(config: ConfigPath = None, as_json: AsJson = False) -> None:
    """Check that no event was changed or removed."""
    from gateway.store import audit

    with common.open_store(config) as store, store.reading() as tx:
        try:
            count = audit.verify(tx.connection)
        except audit.BrokenChain as broken:
            common.fail(f"the audit chain is broken: {broken}")
    if as_json:
        common.print_json({"valid": True, "events": count})
    else:
        common.say(f"the audit chain is whole: {count} events")


@app.command()
def export(config: ConfigPath = None) -> None:
    """Write every event to standard output, as JSON Lines."""
    from gateway.store import audit

    with common.open_store(config) as store, store.reading() as tx:
        for row in audit.rows(tx.connection):
            common.print_json(audit.exported(row))
