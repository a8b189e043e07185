"""`signoff demo`."""

import contextlib
import signal
from typing import Annotated

import typer

from gateway.cli import common
from gateway.cli.demo import story
from gateway.rehearsal.demo import inbox
from gateway.rehearsal.demo.stage import WentOtherwise, stage_up

app = typer.Typer()


@app.command()
def demo(check: Annotated[bool, typer.Option("--check", help="Play the story through and exit.")] = False) -> None:
    """See the whole product on loopback, with no set-up."""
    # SIGHUP stops the demo too. The server would take a closed terminal for a reload, and be left running.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    story.introduce()
    try:
        with stage_up() as stage:
            story.play(stage)
            if check:
                common.say("\nEvery step went as told.")
                return
            with contextlib.closing(inbox.Inbox(stage)) as page:
                story.hand_over(stage, page.url)
                stage.stay_up()
    except WentOtherwise as surprise:
        common.fail(f"the demo went otherwise: {surprise}")
    except KeyboardInterrupt:
        if check:
            common.fail("the demo was stopped before its end")
        common.say("\nStopped. Nothing is left behind.")
