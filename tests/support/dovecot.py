"""A real Dovecot of the test's own, on loopback. Any user name logs in with PASSWORD, and has a Maildir of its own."""

import contextlib
import getpass
import grp
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from imapclient import IMAPClient

from tests.support.certificates import write_certificate
from tests.support.live import free_port, until
from tests.support.programs import program

PASSWORD = "correct horse"

_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/dovecot.log
listen = 127.0.0.1
protocols = imap
ssl = yes
ssl_cert = <{certificate}
ssl_key = <{key}
auth_failure_delay = 0
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:{folder}/mail/%n
mail_fsync = never
mail_max_userip_connections = 100
{more}
passdb {{
  driver = passwd-file
  args = username_format=all {folder}/passwd
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={folder}/mail/%n
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""

_OAUTH = """
introspection_mode = post
introspection_url = {url}
username_attribute = email
active_attribute = active
active_value = true
"""

_OAUTH_PASSDB = """
auth_mechanisms = plain xoauth2
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {folder}/oauth2.conf
}}
"""

SPECIAL_USE = r"""
namespace inbox {
  inbox = yes
  mailbox Sent {
    auto = create
    special_use = \Sent
  }
  mailbox Junk {
    auto = create
    special_use = \Junk
  }
  mailbox Drafts {
    auto = create
    special_use = \Drafts
  }
}
"""


class Dovecot:
    """`more` is config text. `port` offers STARTTLS, and `tls_port` is imaps; `ca` vouches for both as localhost."""

    def __init__(self, more=SPECIAL_USE, introspection_url=None):
        self._program, self.process = program("dovecot"), None
        # Dovecot keeps no mail as root, and pytest's folders are closed to other users.
        owner = pwd.getpwnam("nobody" if os.getuid() == 0 else getpass.getuser())
        self.uid, self.gid = owner.pw_uid, owner.pw_gid
        self.folder = Path(tempfile.mkdtemp(prefix="dovecot-"))
        self.folder.chmod(0o755)
        self.mail = self.folder / "mail"  # A user's Maildir is mail/LOCAL-PART, owned by `uid` and `gid`.
        self.mail.mkdir()
        os.chown(self.mail, self.uid, self.gid)
        self.port, self.tls_port = free_port(), free_port()
        self.ca, key = write_certificate(self.folder)
        (self.folder / "passwd").write_text(f"all:{{PLAIN}}{PASSWORD}\n")
        if introspection_url:
            (self.folder / "oauth2.conf").write_text(_OAUTH.format(url=introspection_url))
            more += _OAUTH_PASSDB.format(folder=self.folder)
        names = {"user": owner.pw_name, "group": grp.getgrgid(self.gid).gr_name, "certificate": self.ca, "key": key}
        (self.folder / "dovecot.conf").write_text(_CONFIG.format(**vars(self), **names, more=more))
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            [self._program, "-F", "-c", self.folder / "dovecot.conf"], start_new_session=True
        )
        until(self._listens, "Dovecot")

    def _listens(self):
        assert self.process.poll() is None, "Dovecot did not start"
        return self._accepts()

    def _accepts(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        """With its children, which would otherwise serve their clients for another half minute."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        until(lambda: not self._accepts(), "Dovecot's end")
        (self.folder / "run" / "master.pid").unlink(missing_ok=True)

    def close(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def read(self, user, password="env:IMAP_PASSWORD"):
        """A `read` table for the config. The variable must hold PASSWORD."""
        return {"imap": f"imap://127.0.0.1:{self.port}", "user": user, "password": password}

    @contextlib.contextmanager
    def client(self, user):
        with IMAPClient("127.0.0.1", self.port, ssl=False, timeout=30) as client:
            client.login(user, PASSWORD)
            yield client

    def add(self, user, raw, folder="INBOX", at=None):
        with self.client(user) as client:
            client.append(folder, raw, msg_time=at)

    def mails(self, user, folder="INBOX"):
        """The raw mails and their flags, oldest first."""
        with self.client(user) as client:
            client.select_folder(folder, readonly=True)
            found = client.fetch(client.search(), ["BODY.PEEK[]", "FLAGS"])
            return [(mail[b"BODY[]"], set(mail[b"FLAGS"]) - {rb"\Recent"}) for _, mail in sorted(found.items())]
