"""The demo's stage: a real server among stand-ins, all on loopback."""
