"""Which role needs which secret, and the certificate of the SMTP listener."""

import contextlib
import ssl
import stat
from collections.abc import Collection, Iterator

from pydantic import BaseModel

from gateway.config.root import Config
from gateway.config.server import ROLES, Role
from gateway.config.values import ConfigError, SecretSource
from gateway.keyring import Keyring
from gateway.providers.targets import webhook_key

_Key = tuple[str, ...]


def secrets_in(value: object, key: _Key = ()) -> Iterator[tuple[_Key, SecretSource]]:
    if isinstance(value, SecretSource):
        yield key, value
    elif isinstance(value, BaseModel | dict):
        for name, inner in dict(value).items():
            yield from secrets_in(inner, (*key, name))
    elif isinstance(value, list):
        for inner in value:
            yield from secrets_in(inner, key)


def _needed_by(config: Config, key: _Key) -> Collection[Role]:
    match key:
        case ("approvals", "read", *_) | ("workflows", *_):
            return ["inbound"]
        case ("approvals", *_) | ("mailboxes", _, "send", *_) | ("actions", _, "secret") | ("agents", *_):
            return ["sender"]
        case ("mailboxes", name, "read", *_) if (read := config.mailboxes[name].read) and not read.imap:
            return ["web", "inbound"]  # The sender uses IMAP alone, for Drafts and Sent.
    return ROLES


def _check(config: Config, key: _Key, source: SecretSource) -> None:
    source.read()
    match key:
        case ("actions", _, "secret") | ("agents", _, "callback", "secret"):
            webhook_key(source)
        case ("server", "secret"):
            Keyring.of(config.server.model_copy(update={"previous_secrets": []}))


def lacks(config: Config, roles: Collection[Role] = ROLES) -> Iterator[str]:
    """What a process with these roles would miss. It reads no other role's secrets."""
    for key, source in secrets_in(config):
        if not set(roles).isdisjoint(_needed_by(config, key)):
            try:
                _check(config, key, source)
            except ConfigError as error:
                yield f"{'.'.join(key)}: {str(error).removeprefix('server.secret ')}"
    if "inbound" in roles:
        try:
            listener_tls(config)
        except ConfigError as error:
            yield str(error)


def exposed(config: Config) -> Iterator[str]:
    for file, key in {source.file: key for key, source in secrets_in(config) if source.file}.items():
        with contextlib.suppress(OSError):
            if file.stat().st_mode & stat.S_IROTH and file.parent.stat().st_mode & stat.S_IXOTH:
                yield f"{'.'.join(key)}: every user of this machine can read {file}; chmod 600 it"


def require(config: Config, roles: Collection[Role]) -> None:
    if problems := list(lacks(config, roles)):
        raise ConfigError("\n".join(problems))


def listener_tls(config: Config) -> ssl.SSLContext | None:
    read = config.approvals.read
    if read is None or read.certificate is None:
        return None
    files = " with ".join(str(file) for file in (read.certificate, read.private_key) if file)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        tls.load_cert_chain(read.certificate, read.private_key, password="")  # Or OpenSSL would ask the terminal.
    except ssl.SSLError:
        cause = "is not a PEM certificate and its own unencrypted key"
        raise ConfigError(f"approvals.read.certificate: {files} {cause}") from None
    except OSError as error:
        raise ConfigError(f"approvals.read.certificate: {files} cannot be read: {error.strerror}") from None
    return tls
