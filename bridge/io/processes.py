"""Start a Python process that cannot outlive this one."""

import subprocess
import sys
import weakref
from pathlib import Path
from typing import Any

# A third process waits for our end of a pipe to close, which happens even if we are killed.
_GUARD = """
import os, shutil, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.stdin.read()
try:
    os.kill(int(sys.argv[1]), getattr(signal, "SIGKILL", signal.SIGTERM))
except OSError:
    pass
shutil.rmtree(sys.argv[2], ignore_errors=True)
"""


class Child:
    """It ends when it is closed or forgotten, or when this process ends. `scratch` is then deleted.

    `code` may import bridge. With start_new_session, whatever the child has started ends with it.
    """

    def __init__(self, code: str, arguments: list[str], scratch: Path, **options: Any) -> None:
        finds_bridge = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); import bridge; sys.path.pop()"
        self.process = subprocess.Popen([sys.executable, "-P", "-c", f"{finds_bridge}; {code}", *arguments], **options)
        has_group = options.get("start_new_session") and sys.platform != "win32"
        guard = subprocess.Popen(
            [
                sys.executable,
                "-I",
                "-S",
                "-c",
                _GUARD,
                str(-self.process.pid if has_group else self.process.pid),
                scratch,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.close = weakref.finalize(self, _end, self.process, guard)


def _end(process: subprocess.Popen[bytes], guard: subprocess.Popen[bytes]) -> None:
    guard.communicate()
    process.kill()
    process.wait()
