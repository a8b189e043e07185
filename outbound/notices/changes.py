"""How a version differs from the one before it."""

from typing import Any, NamedTuple

from outbound.notices.catalogue import Catalogue
from outbound.notices.diffs import DiffLine, diff
from outbound.notices.proposal import one_line, text_of
from outbound.notices.quoting import Room, weight
from outbound.notices.visible import visible

_AROUND_A_LINE = 200
_AROUND_A_PIECE = 70


class Change(NamedTuple):
    label: str
    lines: list[DiffLine]


def changes_of(old: dict[str, Any], new: dict[str, Any], words: Catalogue, room: Room) -> list[Change]:
    """As many lines as the room holds. The new version is shown in full elsewhere."""
    was, now = _texts(old, words), _texts(new, words)
    changes = []
    for label in now | was:
        if was.get(label) == now.get(label):
            continue
        lines = []
        for line in diff(visible(was.get(label, "")), visible(now.get(label, ""))):
            if room.has_cut or not room.holds(weight(line.text) + _AROUND_A_LINE + _AROUND_A_PIECE * len(line.pieces)):
                break
            lines.append(line)
        if lines:
            changes.append(Change(label, lines))
    return changes


def _texts(content: dict[str, Any], words: Catalogue) -> dict[str, str]:
    payload = content["payload"]
    if content["target"] != "mail":
        state = (f"{one_line(name)} = {one_line(value)}" for name, value in (content["before"] or {}).items())
        around = {words("label.target"): target_of(content, words), words("label.state"): "\n".join(state)}
        return {name: text_of(value) for name, value in payload.items()} | around
    files = (f"{f['filename']} ({f['content_type']}, {f['sha256'][:12]})" for f in payload.get("attachments", []))
    return {
        words("label.from"): content["destination"],
        **{words(f"label.{header}"): "\n".join(payload.get(header, [])) for header in ("to", "cc", "bcc")},
        words("label.subject"): payload["subject"],
        words("label.attachments"): "\n".join(files),
        words("label.body"): payload["body"].removesuffix("\n"),
    }


def target_of(content: dict[str, Any], words: Catalogue) -> str:
    """Without a URL's password or query, which often is one."""
    if content["target"] == "caller":
        return words("target.caller", name=content["destination"].partition(":")[2])
    address, query, _ = content["destination"].partition("?")
    scheme, _, rest = address.partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}{query and '?…'}"
