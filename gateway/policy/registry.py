"""The actions as requesters see them."""

from pydantic import BaseModel

from gateway.config.actions import Action, Risk, TargetName
from gateway.config.root import Config
from gateway.policy.case import Requester
from gateway.targets.interface import JsonSchema
from gateway.targets.known import TARGET_KINDS


class ActionView(BaseModel):
    name: str
    target: TargetName
    risk: Risk
    quorum: int
    ttl: int
    description: str | None
    consequences: str | None
    undo: str | None
    resource: str | None
    payload_schema: JsonSchema


def schema(action: Action) -> JsonSchema:
    return TARGET_KINDS[action.target].schema(action)


def described(name: str, action: Action) -> ActionView:
    shown = action.model_dump(include=set(ActionView.model_fields))
    return ActionView(name=name, payload_schema=schema(action), **shown)


def open_to(config: Config, requester: Requester) -> dict[str, Action]:
    return {name: action for name, action in config.actions.items() if requester.may_request(action)}
