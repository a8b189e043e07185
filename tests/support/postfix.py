"""A private Postfix on loopback, with one OpenDKIM that signs for acme.example and one that verifies."""

import base64
import contextlib
import os
import shutil
import smtplib
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.live import free_port, until
from tests.support.programs import program

HOSTNAME = "mx.signoff.example"
KEY_NAME = "opendkim._domainkey.acme.example"
_SERVICES = """\
cleanup  unix       n - n -   0 cleanup
qmgr     unix       n - n 300 1 qmgr
rewrite  unix       - - n -   - trivial-rewrite
bounce   unix       - - n -   0 bounce
defer    unix       - - n -   0 bounce
trace    unix       - - n -   0 bounce
proxymap unix       - - n -   - proxymap
anvil    unix       - - n -   1 anvil
smtp     unix       - - n -   - smtp
virtual  unix       - n n -   - virtual
error    unix       - - n -   - error
retry    unix       - - n -   - error
postlog  unix-dgram n - n -   1 postlogd
"""


class Postfix:
    """Takes mail on `ports`: plain, signing and verifying. `routes` maps a domain to a transport.

    The transport `virtual` delivers into the Maildirs of `dovecot`.
    """

    def __init__(self, routes, dovecot):
        postfix, self._opendkim = program("postfix"), program("opendkim")
        if os.geteuid():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("Postfix starts only as root")
        self.ports = {name: free_port() for name in ("plain", "signing", "verifying")}
        with contextlib.ExitStack() as self._closing:
            # Not under pytest's folder, which Postfix's own user cannot enter.
            self.folder = Path(self._closing.enter_context(tempfile.TemporaryDirectory(prefix="signoff-postfix-")))
            self.folder.chmod(0o755)
            self._make_key()
            signing = f"Mode s\nDomain acme.example\nSelector opendkim\nKeyFile {self.folder}/key.pem\n"
            verifying = f"Mode v\nAuthservID {HOSTNAME}\nTestPublicKeys {self.folder}/keys\n"
            milters = {"plain": "", "signing": self._milter("signing", signing)}
            self._configure(routes, dovecot, milters | {"verifying": self._milter("verifying", verifying)})
            subprocess.run([postfix, "-c", self.folder, "check"], check=True, timeout=60)
            daemons = subprocess.check_output([program("postconf"), "-dh", "daemon_directory"], text=True).strip()
            self._run([f"{daemons}/master", "-c", self.folder], self.ports["plain"])
            self._closing = self._closing.pop_all()

    def _make_key(self):
        key, form = rsa.generate_private_key(65537, 2048), serialization
        pem = key.private_bytes(form.Encoding.PEM, form.PrivateFormat.TraditionalOpenSSL, form.NoEncryption())
        public = key.public_key().public_bytes(form.Encoding.DER, form.PublicFormat.SubjectPublicKeyInfo)
        self.record = b"v=DKIM1; k=rsa; p=" + base64.b64encode(public)
        (self.folder / "key.pem").write_bytes(pem)
        (self.folder / "keys").write_bytes(KEY_NAME.encode() + b" " + self.record + b"\n")

    def _milter(self, name, settings):
        port, path = free_port(), self.folder / f"{name}.conf"
        path.write_text(f"{settings}Socket inet:{port}@127.0.0.1\nRequireSafeKeys no\nSyslog no\n")
        self._run([self._opendkim, "-f", "-x", path], port, subprocess.Popen.kill)  # It takes 5 s to heed SIGTERM.
        return f"inet:127.0.0.1:{port}"

    def _configure(self, routes, dovecot, milters):
        for name in ("queue", "data"):
            (self.folder / name).mkdir()
        shutil.chown(self.folder / "data", "postfix")
        settings = {
            "compatibility_level": "3.6",
            "myhostname": HOSTNAME,
            "queue_directory": self.folder / "queue",
            "data_directory": self.folder / "data",
            "maillog_file_prefixes": self.folder,
            "maillog_file": self.folder / "log",
            "inet_interfaces": "127.0.0.1",
            "inet_protocols": "ipv4",
            "mynetworks": "127.0.0.1",
            "mydestination": "",
            "alias_maps": "",
            "local_header_rewrite_clients": "",
            "smtpd_peername_lookup": "no",
            "smtp_dns_support_level": "disabled",
            "default_transport": "error:no route in this test",
            "virtual_mailbox_base": dovecot.mail,
            "virtual_mailbox_maps": "inline:{alice@acme.example=alice/, approvals@signoff.example=approvals/}",
            "virtual_uid_maps": f"static:{dovecot.uid}",
            "virtual_gid_maps": f"static:{dovecot.gid}",
            "transport_maps": "inline:{" + ", ".join(f"{domain}={way}" for domain, way in routes.items()) + "}",
        }
        (self.folder / "main.cf").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
        lines = [f"127.0.0.1:{self.ports[n]} inet n - n - - smtpd -o smtpd_milters={m}" for n, m in milters.items()]
        (self.folder / "master.cf").write_text("\n".join([*lines, _SERVICES]))
        for name in ("main.cf", "master.cf"):
            os.utime(self.folder / name, (0, 0))  # Postfix waits for a file that has just changed.

    def _run(self, command, port, stop=subprocess.Popen.terminate):
        process = subprocess.Popen(command)
        self._closing.callback(process.wait, 30)
        self._closing.callback(stop, process)

        def listening():
            assert process.poll() is None, f"{command[0]} ended: {self.log}"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        until(listening, f"{command[0]} to listen")

    @property
    def log(self):
        return "".join(path.read_text() for path in self.folder.glob("log"))

    def send(self, port, raw, sender, recipient):
        with smtplib.SMTP("127.0.0.1", self.ports[port], "phone.acme.example", timeout=30) as smtp:
            smtp.sendmail(sender, [recipient], raw)

    def close(self):
        self._closing.close()
