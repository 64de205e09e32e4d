"""Run a script to its end, with its own input, output and exit status, and return what it evaluated."""

import pickle
import signal
import tempfile
from pathlib import Path

from bridge.capture.messages import Recording, Script
from bridge.core import MissingError
from bridge.io.processes import Child


def record(script: Script) -> tuple[int, list[Recording]]:
    if not script.path.is_file():
        raise MissingError(f"There is no script at {script.path}.", "Check the path.")
    scratch = Path(tempfile.mkdtemp(prefix="bridge-run-"))
    file = scratch / "recordings.pickle"
    code = "from bridge.capture.inside.main import record; record()"
    child = Child(code, [str(file), str(script.path), *script.arguments], scratch)
    # Ctrl-C reaches the script from the terminal, and it decides whether to stop.
    handlers = {
        signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None),
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: child.process.terminate()),
    }
    try:
        status = child.process.wait()
        return 128 - status if status < 0 else status, pickle.loads(file.read_bytes()) if file.exists() else []
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        child.close()
