"""A real PostgreSQL of the test's own, on loopback, which the test may crash.

`python -m tests.support.postgres COMMAND...` runs the command with one in SIGNOFF_TEST_POSTGRES.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.live import free_port
from tests.support.programs import program


class Postgres:
    def __init__(self, durable=False):
        # What it has written outlives its own crash in the kernel's cache, so fsync would add nothing to a test.
        self._fsync = "on" if durable else "off"
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self._initdb, self._control = program("initdb", *debian), program("pg_ctl", *debian)
        # It refuses to run as root, and pytest's folders are closed to other users.
        self._user = "nobody" if os.getuid() == 0 else None
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="postgres-")), free_port()
        if self._user:
            shutil.chown(self.folder, self._user)
        self.server = f"postgresql://signoff@127.0.0.1:{self.port}"
        self.url = f"{self.server}/postgres"
        self._run(self._initdb, "--auth=trust", "--username=signoff", "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()

    def _run(self, *command, check=True):
        words = [*command, "--pgdata", self.folder / "data"]
        subprocess.run(words, user=self._user, cwd=self.folder, stdout=subprocess.DEVNULL, check=check)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c fsync={self._fsync} -c max_connections=300"
        self._run(self._control, "start", "--wait", "--log", self.folder / "log", "--options", options)

    def crash(self, check=True):
        self._run(self._control, "stop", "--wait", "--mode=immediate", check=check)

    def close(self):
        self.crash(check=False)
        shutil.rmtree(self.folder, ignore_errors=True)


if __name__ == "__main__":
    with contextlib.closing(Postgres()) as postgres:
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"SIGNOFF_TEST_POSTGRES": postgres.server}))
