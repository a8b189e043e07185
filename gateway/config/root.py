"""The whole config."""

from pydantic import Field

from gateway.config.actions import Action
from gateway.config.directory import Agent, Person
from gateway.config.mailboxes import Approvals, Mailbox
from gateway.config.server import Server
from gateway.config.values import Closed, Name
from gateway.config.workflows import Mailroom, Workflow


class Config(Closed):
    server: Server
    approvals: Approvals
    people: dict[Name, Person] = {}
    agents: dict[Name, Agent] = {}
    mailboxes: dict[Name, Mailbox] = {}
    actions: dict[Name, Action] = {}
    mailroom: Mailroom = Field(default_factory=Mailroom)
    workflows: dict[Name, Workflow] = {}

    @property
    def tenants(self) -> set[str]:
        tables = (self.people, self.agents, self.mailboxes, self.actions)
        return {entry.tenant for table in tables for entry in table.values()}

    def holders(self, tenant: str, roles: list[str], mailbox: str | None = None) -> list[str]:
        """The people of a tenant who hold one of these roles, for that mailbox if one is given."""
        return [
            name
            for name, person in self.people.items()
            if person.tenant == tenant
            and not set(roles).isdisjoint(person.roles)
            and (mailbox is None or person.mailboxes is None or mailbox in person.mailboxes)
        ]
