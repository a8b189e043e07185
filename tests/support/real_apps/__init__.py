"""Real mail apps that answer a mail unattended, and give back the bytes that they sent. See `App`."""

from tests.support.real_apps.neomutt import NeoMutt
from tests.support.real_apps.roundcube import Roundcube
from tests.support.real_apps.thunderbird import Thunderbird

__all__ = ["NeoMutt", "Roundcube", "Thunderbird"]
