"""Authentication-Results (RFC 8601) as servers really write it, and the Received fields that place it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_LONGEST = 4096
_TOKEN = re.compile(r'\s+|[;(]|(?:[^\s;()"]|"(?:[^"\\]|\\.)*+")++', re.DOTALL)
_IN_COMMENT = re.compile(r"\\.|[()]", re.DOTALL)
_METHOD = re.compile(r"([a-z0-9_-]{1,40})(?:/[0-9]+)?=([a-z]{1,20})")
_PROPERTY = re.compile(r"[a-z][a-z0-9_.-]*=")
_SERVER = re.compile(r"[a-z0-9_.:/-]{1,253}")


class _Malformed(Exception):
    pass


@dataclass(frozen=True)
class Result:
    method: str  # spf, dkim, dmarc, ...
    verdict: str  # pass, fail, none, ...
    properties: dict[str, str]  # By lower-case name, such as header.d.

    def domain(self, *names: str) -> str | None:
        """Of the first of these properties that it has."""
        value = next((self.properties[name] for name in names if name in self.properties), None)
        return value and value.rpartition("@")[2].lower()


@dataclass(frozen=True)
class Report:
    """One field."""

    server: str | None  # Older Microsoft 365 names none.
    results: tuple[Result, ...]


@dataclass(frozen=True)
class Hop:
    """One Received field. All is empty where it does not have the usual form."""

    by: str = ""
    software: str = ""  # The comment after the host's name.
    protocol: str = ""
    names_client: bool = True  # It has a from clause.


def _tokens(value: str) -> Iterator[str]:
    """Words, semicolons and whole comments. A quoted string stays inside its word."""
    if len(value) > _LONGEST:
        raise _Malformed
    at = 0
    while at < len(value):
        if not (token := _TOKEN.match(value, at)):
            raise _Malformed
        end = _end_of_comment(value, at) if token[0] == "(" else token.end()
        if not token[0].isspace():
            yield value[at:end]
        at = end


def _end_of_comment(value: str, start: int) -> int:
    depth = 0
    for mark in _IN_COMMENT.finditer(value, start):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if depth == 0:
            return mark.end()
    raise _Malformed


def parse_report(value: str) -> Report | None:
    """None if a comment or a quote is left open: part of it may then be the sender's text, and not the server's."""
    clauses: list[list[str]] = [[]]
    try:
        for token in _tokens(value):
            if token == ";":
                clauses.append([])
            elif not token.startswith("("):
                clauses[-1].append(token)
    except _Malformed:
        return None
    first = "".join(_joined(clauses[0])[:1]).strip('"').lower()
    results = (_result(_joined(clause)) for clause in clauses)
    return Report(first if _SERVER.fullmatch(first) else None, tuple(result for result in results if result))


def _joined(words: list[str]) -> list[str]:
    """The grammar allows white space around = . and /. OpenDKIM also writes a property with no value."""
    joined: list[str] = []
    for word in words:
        name, equals, value = joined[-1].partition("=") if joined else ("", "", "")
        in_name = name and not equals and (word[0] in "=./" or name[-1] in "./")
        if in_name or (equals and not value and not _PROPERTY.match(word)):
            joined[-1] += word
        else:
            joined.append(word)
    return joined


def _result(words: list[str]) -> Result | None:
    """None for what is no result, such as the bare domains between older Microsoft 365's."""
    method = _METHOD.fullmatch(words[0].lower()) if words else None
    pairs = [word.split("=", 1) for word in words[1:] if "=" in word]
    properties = {name.lower(): _unquoted(value) for name, value in pairs}
    if method is None:
        return None
    return (
        Result(method[1], method[2], properties) if len(properties) == len(pairs) else Result(method[1], "unclear", {})
    )


def _unquoted(value: str) -> str:
    quoted = re.fullmatch(r'"((?:[^"\\]|\\.)*+)"', value)
    return re.sub(r"\\(.)", r"\1", quoted[1]) if quoted else value


def parse_hop(value: str) -> Hop:
    """Reads by position, since the name after `from` is whatever the client called itself."""
    try:
        tokens = list(_tokens(value.lower().rpartition(";")[0]))
    except _Malformed:
        return Hop()
    words = [(at, token) for at, token in enumerate(tokens) if not token.startswith("(")]
    names_client = bool(words) and words[0][1] == "from"
    match words[2:] if names_client else words:
        case [(_, "by"), (at, host), *more]:
            software = "".join(token for token in tokens[at + 1 : at + 2] if token.startswith("("))
            protocol = more[1][1] if len(more) > 1 and more[0][1] == "with" else ""
            return Hop(host, software[1:-1], protocol, names_client)
    return Hop()
