"""Checks a payload against its action's fields, and gives it the one form in which it is hashed and shown."""

import base64
import contextlib
import hashlib
import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema

from gateway.config.actions import Action, FieldSpec
from gateway.config.references import suggestion
from gateway.config.values import checked_address

MAX_BODY_CHARACTERS = 500_000
MAX_RECIPIENTS = 100
MAX_ATTACHMENTS = 10
MAX_ATTACHED_BYTES = 15 * 2**20
DECIMAL = r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,18})?"
_LARGEST_INTEGER = 2**53 - 1  # Past it, JavaScript receivers would read another number.

Payload = dict[str, Any]


@dataclass(frozen=True)
class FieldProblem:
    field: str
    message: str
    missing: bool = False


class InvalidPayload(Exception):
    def __init__(self, problems: list[FieldProblem]) -> None:
        super().__init__("; ".join(f"{problem.field}: {problem.message}" for problem in problems))
        self.problems = problems


def storable(text: str) -> str:
    if re.search("[\x00\ud800-\udfff]", text):
        raise ValueError("must not hold NUL or half of a surrogate pair")
    return text


def _one_line(text: str) -> str:
    if re.search("[\x00-\x1f\x7f-\x9f\u2028\u2029]", text):
        raise ValueError("must be one line, without control characters")
    return _not_blank(text).strip()


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return storable(text)


def _body(text: str) -> str:
    return re.sub(r"\r\n?", "\n", _not_blank(text))


def _filename(text: str) -> str:
    if re.search(r"[/\\]|=\?", text):
        raise ValueError("must be a file's name, without a folder")
    return _one_line(text)


def _decoded(text: object) -> bytes:
    """Strictly: a lenient decoder drops what is not in its alphabet, and another file would be sent."""
    if isinstance(text, str):
        with contextlib.suppress(ValueError):
            return base64.b64decode("".join(text.split()), validate=True)
    raise ValueError("must be base 64, with + and / and its padding")


_Content = Annotated[bytes, BeforeValidator(_decoded), WithJsonSchema({"type": "string", "contentEncoding": "base64"})]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Attachment(_Strict):
    """Give `content` in base 64. In a revision, `sha256` keeps an attachment of an earlier version."""

    filename: Annotated[str, Field(max_length=200), AfterValidator(_filename)]
    content_type: Annotated[str, Field(pattern=r"^[a-z]+/[a-z0-9.+-]{1,100}$")] = "application/octet-stream"
    content: _Content | None = None
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None
    size: int | None = None


_Recipients = Annotated[list[Annotated[str, AfterValidator(checked_address)]], Field(max_length=MAX_RECIPIENTS)]


class MailPayload(_Strict):
    mailbox: Annotated[str, Field(max_length=64), AfterValidator(_one_line)]
    to: Annotated[_Recipients, Field(min_length=1)]
    cc: _Recipients = []
    bcc: _Recipients = []
    subject: Annotated[str, Field(max_length=500), AfterValidator(_one_line)]
    body: Annotated[str, Field(max_length=MAX_BODY_CHARACTERS), AfterValidator(_body)]
    attachments: Annotated[list[Attachment], Field(max_length=MAX_ATTACHMENTS)] = []


def recipients(payload: Payload) -> list[str]:
    return [address for field in ("to", "cc", "bcc") for address in payload.get(field, [])]


def checked(action: Action, given: Payload, kept: dict[str, bytes] | None = None) -> tuple[Payload, dict[str, bytes]]:
    """The payload, and the content of its attachments by hash. `kept` are those that the request already has."""
    return _mail(given, kept or {}) if action.target == "mail" else (_fields(action.fields, given), {})


def _mail(given: Payload, kept: dict[str, bytes]) -> tuple[Payload, dict[str, bytes]]:
    optional = ("cc", "bcc", "attachments")  # As with any action's fields, null is "left out".
    try:
        mail = MailPayload.model_validate(
            {name: v for name, v in given.items() if v is not None or name not in optional}
        )
    except ValidationError as error:
        raise InvalidPayload(problems_of(error.errors())) from None
    files = {}
    listed: list[dict[str, Any]] = []
    for index, attachment in enumerate(mail.attachments):
        content = kept.get(attachment.sha256 or "") if attachment.content is None else attachment.content
        if content is None:
            raise InvalidPayload([FieldProblem(f"attachments.{index}.content", "is required", missing=True)])
        files[sha256 := hashlib.sha256(content).hexdigest()] = content
        listed.append(attachment.model_dump(exclude={"content"}) | {"sha256": sha256, "size": len(content)})
    if sum(attachment["size"] for attachment in listed) > MAX_ATTACHED_BYTES:
        raise InvalidPayload([FieldProblem("attachments", f"must be {MAX_ATTACHED_BYTES >> 20} MB or less in all")])
    payload = mail.model_dump(exclude={"attachments"}) | {"attachments": listed}
    return {field: value for field, value in payload.items() if value != []}, files


def problems_of(errors: Any) -> list[FieldProblem]:
    """From pydantic's list of errors."""
    texts = {"missing": "is required", "extra_forbidden": "is not a known field"}
    return [
        FieldProblem(
            _field_name(".".join(map(str, error["loc"]))),
            texts.get(error["type"]) or error["msg"].removeprefix("Value error, "),
            missing=error["type"] == "missing",
        )
        for error in errors[:20]
    ]


def _field_name(given: str) -> str:
    """An unknown field's name is the requester's own text, and goes into the audit log."""
    return re.sub(r"[^\w.-]", "?", given[:64])


def _fields(specs: dict[str, FieldSpec], given: Payload) -> Payload:
    problems = [
        FieldProblem(_field_name(name), f"is not a known field; {suggestion(name[:64], specs)}")
        for name in [name for name in given if name not in specs][:20]
    ]
    payload = {}
    for name, spec in specs.items():
        value = given.get(name)
        if value is None or (spec.required and isinstance(value, str) and not value.strip()):
            if spec.required:
                problems.append(FieldProblem(name, "is required", missing=True))
            continue
        try:
            payload[name] = _list(spec, value) if spec.type == "list" else _scalar(spec, value)
        except ValueError as error:
            problems.append(FieldProblem(name, str(error)))
    if problems:
        raise InvalidPayload(problems)
    return payload


def _list(spec: FieldSpec, value: object) -> list[object]:
    if not isinstance(value, list) or len(value) > spec.max_items:
        raise ValueError(f"must be a list of at most {spec.max_items} items")
    return [_scalar(spec, item) for item in value]


def _scalar(spec: FieldSpec, value: object) -> object:
    match spec.scalar, value:
        case "boolean", bool():
            return value
        case "integer", int() if not isinstance(value, bool) and abs(value) <= _LARGEST_INTEGER:
            return value
        case "decimal", str() if re.fullmatch(DECIMAL, value):
            if spec.places is not None and len(value.partition(".")[2].rstrip("0")) > spec.places:
                raise ValueError(f"must have at most {spec.places} decimal places")
            return value
        case "string", str() if len(value) <= spec.max_length:
            return storable(value)
        case "enum", str() if value in (spec.values or []):
            return value
        case "date", str() if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
            return date.fromisoformat(value).isoformat()
        case "email", str():
            return checked_address(value)
    expected = {
        "boolean": "true or false",
        "integer": "a whole number",
        "decimal": 'a decimal number in a string, such as "19.95"',
        "string": f"a string of at most {spec.max_length} characters",
        "enum": f"one of {', '.join(spec.values or [])}",
        "date": "a date such as 2027-01-31",
        "email": "an email address",
    }
    raise ValueError(f"must be {expected[spec.scalar]}")


def values_of(payload: Payload, field: str) -> list[Any]:
    value = payload.get(field, [])
    return value if isinstance(value, list) else [value]


def by_value(action: Action, payload: Payload) -> Payload:
    """For finding repeats: 19.10 and 19.1 are one amount."""
    decimals = [name for name, spec in action.fields.items() if spec.scalar == "decimal" and name in payload]
    return payload | {name: [Decimal(v).as_integer_ratio() for v in values_of(payload, name)] for name in decimals}
