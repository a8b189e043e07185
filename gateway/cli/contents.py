"""The list of commands in `signoff --help`, in the order in which people come to need them."""

from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "Set up and run": {
        "demo": "See the whole product on loopback, with no set-up.",
        "init": "Write a first config and its secret files.",
        "check": "Validate the config.",
        "doctor": "Try every connection, and say how to mend it.",
        "serve": "Run the gateway.",
        "oauth": "Sign in to a mailbox's provider.",
        "dkim": "Make a DKIM key, and print its DNS record.",
    },
    "Agents and approvers": {
        "key": "Create, list and revoke API keys.",
        "actions": "Show each action and the schema of its payload.",
        "mcp": "Connect a desktop MCP client to a running gateway.",
        "workflows": "See what workflows made of mail, and retry.",
        "enrol": "Prove that a person's replies will verify.",
        "signatures": "Show, add or forget a person's known signatures.",
        "passkey": "Invite people to add a passkey; list and remove them.",
    },
    "Day to day": {
        "requests": "List, show, cancel, resolve, flag and roll back requests.",
        "pause": "Stop execution; approved requests wait.",
        "resume": "End a pause.",
        "explain": "Show how a saved mail would be read.",
        "console": "Print a sign-in link for the operator's console.",
    },
    "Rollout and evidence": {
        "mode": "Show and change each action's rollout mode.",
        "drill": "Play the safety tests that a promotion needs.",
        "report": "Show the rollout measures.",
        "disagreements": "Show what people called wrong, with both versions.",
        "reconcile": "Look now for anything that left without authority.",
        "findings": "List and resolve what the reconciler has found.",
        "audit": "Check and export the audit chain; write receipts.",
    },
    "Backups and the secret": {
        "backup": "Copy the database into one file.",
        "restore": "Put a backup in place.",
        "recover": "Make safe a database that was restored by other means.",
        "reinstate": "Bring back keys and passkeys that a recovery suspended.",
        "secret": "Rotate the server's secret.",
    },
}


class InSections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), line) for name, line in commands.items()])
