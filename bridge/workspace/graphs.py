"""Keep one copy on disk of each graph's edges.

Every run's folder holds a hard link to that copy. So a folder is whole when it is copied elsewhere, and the file
system counts who still needs a graph. Where links are impossible, each run keeps a copy of its own.
"""

import contextlib
import hashlib
import os
from pathlib import Path

from bridge.io.home import bridge_home, write_atomically


def write_shared(path: Path, content: bytes) -> None:
    """Put `content` at `path`, sharing its space with every run that holds the same."""
    stored = bridge_home() / "graphs" / f"{hashlib.sha256(content).hexdigest()}.npy"
    with contextlib.suppress(OSError):
        if stored.read_bytes() == content:
            os.link(stored, path)
            return
        stored.unlink()  # damaged
    write_atomically(path, content)
    with contextlib.suppress(OSError):
        stored.parent.mkdir(parents=True, exist_ok=True)
        os.link(path, stored)


def drop_unused_graphs() -> None:
    for stored in (bridge_home() / "graphs").glob("*.npy"):
        with contextlib.suppress(OSError):
            if stored.stat().st_nlink == 1:
                stored.unlink()
