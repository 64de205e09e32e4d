"""Where saved runs and caches live, and how they are written."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def bridge_home() -> Path:
    if folder := os.environ.get("BRIDGE_HOME"):
        return Path(folder).expanduser()
    import platformdirs

    return platformdirs.user_data_path("bridge-eval")


def file_stem(name: str) -> str:
    """Turn a run's name into the start of a file's.

    >>> file_stem("GCN on ../cora")
    'gcn-on-cora'
    """
    return re.sub(r"\W+", "-", name.lower()).strip("-")[:80] or "model"


@contextmanager
def atomic_stream(path: Path) -> Iterator[BinaryIO]:
    """Write a file so that a reader, a second writer or a kill never leaves part of one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_stream(path) as stream:
        stream.write(content)
