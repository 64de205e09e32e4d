import shutil
from pathlib import Path

import pytest

from tests.cli.conftest import bridge_eval  # noqa: F401


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A user's own folder of scripts, in which the commands run."""
    shutil.copytree(Path(__file__).with_name("scripts"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DGLBACKEND", "pytorch")
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    return tmp_path
