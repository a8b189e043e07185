"""What the drivers share: the person, the SMTP sink, and the ending of all that they start."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from gateway.rehearsal.servers import Sink
from tests.support.live import free_port, until

NAME, ADDRESS = "Alice Tanaka", "alice@acme.example"
LANGUAGES = ("en", "de", "fr", "ja", "vi")
PATIENCE = 90  # Seconds. Only a failure waits this long, so it can allow for a very busy machine.


class App:
    """Alice's mail app, with its interface in `language`. It runs inside `with`, and one start serves many replies."""

    def __init__(self, folder, language="en"):
        assert language in LANGUAGES, f"no settings for the language {language}"
        self.language, self._parent_folder = language, Path(folder)

    def __enter__(self):
        self._parent_folder.mkdir(parents=True, exist_ok=True)
        self.folder = Path(tempfile.mkdtemp(prefix=f"{type(self).__name__.lower()}-", dir=self._parent_folder))
        with contextlib.ExitStack() as self._cleanup:
            self._sink = self._cleanup.enter_context(contextlib.closing(Sink(free_port())))
            self._start()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *error):
        self._cleanup.close()

    def reply(self, notice, text, html=True, below=False, signature=None, change=None):
        """Opens the raw `notice`, presses Reply, types `text` where the app puts the cursor, and sends.

        `html`, `below` (the quote) and `signature` are the app's own settings. With `change=(old, new)`, Alice also
        types over the first `old` in the quote, which may be inside a link's spelt-out address.
        """
        self._sink.mails.clear()
        self._reply(notice, text, html, below, signature, change)
        return self._sent()

    def press(self, notice, mailto_url, html=True, signature=None):
        """Follows a `mailto:` link of the raw `notice`, and sends what the app makes of it without typing."""
        self._sink.mails.clear()
        self._press(notice, mailto_url, html, signature)
        return self._sent()

    def _sent(self):
        return until(lambda: self._sink.mails, f"{type(self).__name__}'s mail", PATIENCE)[0].raw

    def _environment(self, **more):
        """Nothing of the developer's own desktop, language or mail settings."""
        folder = str(self.folder)
        return {"PATH": os.environ["PATH"], "HOME": folder, "TMPDIR": folder, "LANG": "C.UTF-8", "TZ": "UTC"} | more

    def _serve(self, command, port, **variables):
        """Runs `command` until the app is closed, and waits until it listens on `port`."""
        log = self.folder / "output.log"
        with log.open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, env=self._environment(**variables), start_new_session=True, **streams)
        self._cleanup.callback(end_with_children, process)

        def listens():
            assert process.poll() is None, f"{command[0]} did not start: {log.read_text(errors='replace')}"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        until(listens, command[0], PATIENCE)

    def _dead_port(self):
        """For a proxy that refuses everything. It stays bound, so that no other test can listen there."""
        held = self._cleanup.enter_context(socket.socket())
        held.bind(("127.0.0.1", 0))
        return held.getsockname()[1]


def end_with_children(process):
    """For a process that was started in a new session."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
