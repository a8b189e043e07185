"""Files that only their owner can read."""

import os
from pathlib import Path


def create(path: Path, text: str = "") -> None:
    """Writes a new file. It raises FileExistsError rather than replace one."""
    with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def make_durable(*paths: Path) -> None:
    """Waits until these files or folders are on the disk, so that they outlast a loss of power."""
    for path in paths:
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
