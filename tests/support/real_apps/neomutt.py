"""The real NeoMutt, on a terminal of its own."""

import contextlib
import json
import mailbox
import os
import pty
import select
import shlex
import subprocess
import sys
import time
from pathlib import Path

from tests.support.programs import program
from tests.support.real_apps.app import ADDRESS, NAME, PATIENCE, App, end_with_children

# NeoMutt does not translate its attribution line, so people write their own. The locale names the days and months.
_LOCALE_ATTRIBUTION_DATE = {
    "de": ("de_DE", "Am %d schrieb %n:", "%a, %d. %b %Y um %H:%M:%S %Z"),
    "fr": ("fr_FR", "Le %d, %n a écrit :", "%A %d %B %Y à %H:%M:%S"),
    "ja": ("ja_JP", "%d に %n さんは書きました:", "%Y年%m月%d日(%a) %H:%M"),
    "vi": ("vi_VN", "Vào %d, %n đã viết:", "%a, %d %b %Y lúc %H:%M"),
}

_VIEWER_OPTIONS = {
    "w3m": "-dump -T text/html -I %{charset} -O utf-8 %s",
    "lynx": "-dump -force_html -localhost -assume_charset=%{charset} -display_charset=utf-8 %s",
}

_CONFIG = """
set real_name = "{name}"
set from = "{address}"
set hostname = acme.example
set folder = "{folder}"
set spool_file = "{folder}/inbox"
set tmpdir = "{folder}"
set mailcap_path = "{folder}/mailcap"
set signature = "{signature}"
set editor = "{editor}"
set smtp_url = "smtp://127.0.0.1:{port}"
set ssl_starttls = no
set ssl_force_tls = no
set copy = no
# These only spare questions and pauses.
set fast_reply = yes
set include = yes
set abort_unmodified = no
set sleep_time = 0
"""

_PREFER_HTML = """
alternative_order text/html text/plain
auto_view text/html
"""


class NeoMutt(App):
    """It writes plain text only. With `html`, it shows and quotes the HTML part as `viewer` (w3m or lynx) draws it."""

    def __init__(self, folder, language="en", viewer="w3m"):
        super().__init__(folder, language)
        self.viewer = viewer

    def _start(self):
        self._program, self._variables, self._language_config = program("neomutt"), {"TERM": "xterm"}, ""
        viewer = f"{program(self.viewer)} {_VIEWER_OPTIONS[self.viewer]}"
        (self.folder / "mailcap").write_text(f"text/html; {viewer}; nametemplate=%s.html; copiousoutput\n")
        self._inbox = mailbox.Maildir(self.folder / "inbox")
        if self.language != "en":
            locale, attribution, date = _LOCALE_ATTRIBUTION_DATE[self.language]
            # Few machines have these locales compiled.
            compiled = self.folder / f"{locale}.UTF-8"
            subprocess.run([program("localedef"), "--inputfile", locale, "--charmap", "UTF-8", compiled], check=True)
            self._variables |= {"LOCPATH": str(self.folder), "LANG": compiled.name}
            self._language_config = f'set attribution = "{attribution}"\nset date_format = "{date}"\n'

    def _reply(self, notice, text, html, below, signature, change):
        self._inbox.clear()
        self._inbox.add(notice.replace(b"\r\n", b"\n"))
        typing = self.folder / "typing.json"
        typing.write_text(json.dumps({"text": text, "below": below, "change": change}))
        editor = shlex.join([sys.executable, "-I", str(Path(__file__).with_name("neomutt_editor.py")), str(typing)])
        self._run('push "<display-message><reply><send-message><exit><quit>"', editor, html, signature)
        complaint = typing.with_suffix(".error")
        if complaint.exists():
            problem = complaint.read_text()
            complaint.unlink()
            raise AssertionError(problem)

    def _press(self, notice, mailto_url, html, signature):
        # A desktop hands the link to a new NeoMutt, which never sees the notice.
        # It drops keys that were pushed before it began the mail, hence the hook.
        self._run('set auto_edit = yes\nsend-hook ~A "push <send-message>"', "true", html, signature, mailto_url)

    def _run(self, last_lines, editor, html, signature, *arguments):
        signature_file, config = self.folder / "signature", self.folder / "neomuttrc"
        if signature:
            signature_file.write_text(signature.rstrip("\n") + "\n", encoding="utf-8")
        settings = _CONFIG.format(
            name=NAME,
            address=ADDRESS,
            folder=self.folder,
            signature=signature_file if signature else "",
            editor=editor,
            port=self._sink.port,
        )
        settings += self._language_config + (_PREFER_HTML if html else "")
        config.write_text(f"{settings}{last_lines}\n", encoding="utf-8")
        _run_on_terminal([self._program, "-F", config, *arguments], self._environment(**self._variables))


def _run_on_terminal(command, environment):
    screen, terminal = pty.openpty()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(os.close, screen)
        try:
            streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
            process = subprocess.Popen(command, env=environment, start_new_session=True, **streams)
        finally:
            os.close(terminal)
        cleanup.callback(end_with_children, process)
        shown, deadline = b"", time.monotonic() + PATIENCE
        with contextlib.suppress(OSError):  # Linux's way to say that the program has closed its terminal.
            while select.select([screen], [], [], max(0, deadline - time.monotonic()))[0]:
                if not (more := os.read(screen, 65536)):
                    break
                shown += more
            else:
                raise AssertionError(f"NeoMutt is stuck at {shown[-600:]}")
        assert process.wait(PATIENCE) == 0, f"NeoMutt failed with {shown[-600:]}"
