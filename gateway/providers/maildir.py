"""Reading a Maildir on this machine, and putting mail into its Drafts and Sent folders."""

from pathlib import Path

from gateway.providers.interface import Advice, ReadingProvider
from inbound.sources.interface import Reader
from inbound.sources.maildir import MaildirReader
from outbound.targets.folders import FolderUse, MaildirFolder, MailFolder


class Maildir(ReadingProvider):
    advice = (Advice(r"Maildir", "Create the Maildir, or mend its path and permissions."),)

    def new_reader(self) -> Reader:
        return MaildirReader(self._inbox, self._inbox / f".{self._folder_name('Sent')}")

    def folder(self, use: FolderUse) -> MailFolder:
        return MaildirFolder(self._inbox, self._folder_name(use), use)

    @property
    def _inbox(self) -> Path:
        assert self.account.table.maildir, "this key chose the provider"
        return self.account.table.maildir

    def _folder_name(self, use: FolderUse) -> str:
        return self.account.table.folder_name(use) or use
