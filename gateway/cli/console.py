"""`signoff console`."""

from typing import Annotated

import typer

from gateway.cli import common, opening
from gateway.cli.common import ConfigPath
from gateway.http.console import sessions
from gateway.http.console.operators import Operator

app = typer.Typer()


@app.command()
def console(
    person: Annotated[str | None, typer.Argument(help="An operator. May be left out if there is only one.")] = None,
    sign_out: Annotated[bool, typer.Option("--sign-out", help="End the person's sessions and links instead.")] = False,
    config: ConfigPath = None,
) -> None:
    """Print a one-time link that signs an operator in to the console."""
    with opening.open_store(config) as store:
        people = store.config.people
        operators = {name: found for name in people if (found := Operator.named(store.config, name))}
        if person is None and len(operators) != 1:
            choice = f"name one of the operators: {', '.join(operators)}"
            common.fail(choice if operators else 'nobody under [people] has the role "operator"', common.WRONG_CALL)
        name = opening.known("person", next(iter(operators)) if person is None else person, people)
        if sign_out:
            with store.writing() as tx:
                ended = sessions.end_all(tx, name, common.actor())
            common.say(f"sessions and links of {name} ended: {ended}")
            return
        if name not in operators:
            common.fail(f'{name} does not have the role "operator"')
        with store.writing() as tx:
            link = sessions.new_link(tx, operators[name], common.actor())
    minutes = sessions.LIFETIME_SECONDS[sessions.TokenKind.LINK] // 60
    common.say(f"This link signs {people[name].name} in, once, within {minutes} minutes:", err=True)
    common.say(link)
