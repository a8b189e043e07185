"""`signoff check` and `actions`: what the config says."""

import typer

from gateway.admin import needs
from gateway.cli.common import AsJson, ConfigPath, config_path, print_json, print_table, say
from gateway.cli.opening import load_config
from gateway.config.values import ConfigError
from gateway.loading import checks
from gateway.policy import registry

app = typer.Typer()


@app.command()
def check(config: ConfigPath = None, as_json: AsJson = False) -> None:
    """Validate the config. What loads but will not work, such as a secret that cannot be read here, is a warning."""

    try:
        loaded = load_config(config)
    except ConfigError as error:
        if as_json:
            print_json({"valid": False, "errors": str(error).splitlines()})
        raise
    warnings = [*checks.warnings(loaded), *needs.lacks(loaded), *needs.exposed(loaded)]
    if as_json:
        print_json({"valid": True, "warnings": warnings})
        return
    for warning in warnings:
        say(f"warning: {warning}")
    say(f"{config_path(config)} is valid")


@app.command()
def actions(config: ConfigPath = None, as_json: AsJson = False) -> None:
    """Show the registry: each action and the schema of its payload."""

    registered = load_config(config).actions
    if as_json:
        own = {"tenant", "owner", "requesters", "approvers"}
        print_json(
            {
                "actions": [
                    registry.described(n, a).model_dump() | a.model_dump(include=own) for n, a in registered.items()
                ]
            }
        )
        return
    for name, action in registered.items():
        say(f"{name}: {action.target}, {action.risk} risk, owned by {action.owner} in the tenant {action.tenant}")
        say(f"proposed by {' or '.join(action.requesters)}")
        say(f"approved by {action.quorum} of {' or '.join(action.approvers)}")
        for label, text in (("what", action.description), ("consequences", action.consequences), ("undo", action.undo)):
            if text:
                say(f"{label}: {text}")
        schema = registry.schema(action)
        rows = [
            (
                field,
                "yes" if field in schema["required"] else "no",
                ", ".join(f"{k}={v}" for k, v in spec.items() if k not in ("title", "default")),
            )
            for field, spec in schema["properties"].items()
        ]
        print_table(("field", "required", "schema"), rows)
        say()
