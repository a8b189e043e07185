"""The real Thunderbird, headless, and used through Marionette, its own remote control."""

import json
import warnings
from pathlib import Path

from tests.support.live import free_port
from tests.support.programs import program
from tests.support.real_apps.app import ADDRESS, NAME, PATIENCE, App

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Its Android support imports telnetlib.
    from marionette_driver.marionette import Marionette

_SCRIPT = Path(__file__).with_name("thunderbird.js")

_ACCOUNT = {
    "mail.accountmanager.accounts": "account1",
    "mail.accountmanager.defaultaccount": "account1",
    "mail.accountmanager.localfoldersserver": "server1",
    "mail.account.account1.server": "server1",
    "mail.account.account1.identities": "id1",
    "mail.server.server1.type": "none",
    "mail.server.server1.hostname": "Local Folders",
    "mail.server.server1.userName": "nobody",
    "mail.identity.id1.fullName": NAME,
    "mail.identity.id1.useremail": ADDRESS,
    "mail.identity.id1.valid": True,
    "mail.identity.id1.fcc": False,
    "mail.identity.id1.smtpServer": "smtp1",
    "mail.smtpservers": "smtp1",
    "mail.smtp.defaultserver": "smtp1",
    "mail.smtpserver.smtp1.type": "smtp",
    "mail.smtpserver.smtp1.hostname": "127.0.0.1",
    "mail.smtpserver.smtp1.authMethod": 1,  # None.
    "mail.smtpserver.smtp1.try_ssl": 0,
}

_NO_QUESTIONS = {
    "mail.provider.suppress_dialog_on_startup": True,
    "mail.shell.checkDefaultClient": False,
    "mail.spotlight.firstRunDone": True,
    "mail.rights.version": 99,
    "mail.compose.attachment_reminder": False,
    "mail.spellcheck.inline": False,
    "mail.biff.show_alert": False,
    "mail.biff.play_sound": False,
    "mailnews.show_send_progress": False,
    "mailnews.database.global.indexer.enabled": False,
}

_NO_NETWORK = {
    "app.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "mail.inappnotifications.enabled": False,
    "mailnews.start_page.enabled": False,
    "mailnews.start_page_override.mstone": "ignore",
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.manage-offline-status": False,
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
    "network.proxy.type": 1,  # Manual. Loopback, and so the sink, is never proxied.
    "network.trr.mode": 5,  # No DNS over HTTPS.
    "offline.autoDetect": False,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}


class Thunderbird(App):
    def _start(self):
        thunderbird, port, dead_port = program("thunderbird"), free_port(), self._dead_port()
        settings = _ACCOUNT | _NO_QUESTIONS | _NO_NETWORK
        for protocol in ("http", "ssl", "socks"):
            settings |= {f"network.proxy.{protocol}": "127.0.0.1", f"network.proxy.{protocol}_port": dead_port}
        settings |= {
            "mail.smtpserver.smtp1.port": self._sink.port,
            "marionette.port": port,
            "intl.locale.requested": "en-US" if self.language == "en" else self.language,
        }
        profile = self.folder / "profile"
        profile.mkdir()
        lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in settings.items()]
        (profile / "user.js").write_text("".join(lines))
        options = ["--headless", "--no-remote", "--marionette", "--remote-allow-system-access", "--profile", profile]
        self._serve([thunderbird, *options], port, MOZ_CRASHREPORTER_DISABLE="1")
        self._marionette = Marionette("127.0.0.1", port, socket_timeout=2 * PATIENCE)
        self._cleanup.callback(self._disconnect)
        self._marionette.start_session(timeout=PATIENCE)
        self._marionette.set_context("chrome")
        self._marionette.timeout.script = 2 * PATIENCE
        shown = self._marionette.execute_script("return Services.locale.appLocaleAsBCP47")
        assert shown.startswith(self.language), f"thunderbird-l10n-{self.language} is not installed"

    def _disconnect(self):
        self._marionette.delete_session(send_request=False)

    def _reply(self, notice, text, html, below, signature, change):
        self._answer(notice, text=text, html=html, below=below, signature=signature, change=change)

    def _press(self, notice, mailto_url, html, signature):
        self._answer(notice, mailto=mailto_url, html=html, below=False, signature=signature)

    def _answer(self, notice, **wishes):
        # Thunderbird takes a mail as a string with one character for each byte.
        wishes |= {"notice": notice.decode("latin-1"), "patience": PATIENCE}
        self._marionette.execute_script(_SCRIPT.read_text(), [wishes], sandbox="system")
