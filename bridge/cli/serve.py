"""bridge-eval serve. What only some flags need is imported for them, so that the server answers sooner."""

import signal
import sys
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from streamlit.web import cli

from bridge.core import InputError, MissingError
from bridge.ui.own_address import use_host_name
from bridge.ui.settings import SERVED, Settings, check_exposure

_PACKAGE = Path(__file__).resolve().parents[1]


def run(options: Namespace) -> int:
    if options.checkpoints and not Path(options.checkpoints).expanduser().is_dir():
        raise MissingError(f"{options.checkpoints} is not a folder.", "Check the path.", options=["--checkpoints"])
    if missing := [path for path in options.dataset if not Path(path).expanduser().exists()]:
        raise MissingError(f"There is nothing at {missing[0]}.", "Give the path of a graph.", options=["--dataset"])
    if options.port is not None and not 0 < options.port < 2**16:
        raise InputError(f"There is no port {options.port}.", "Choose one from 1 to 65535.", options=["--port"])
    if options.model:
        from bridge.checkpoints.user_code import load_factory

        load_factory(options.model)  # a mistake shows now, to the person who can correct it
    run_id = None
    if options.run:
        from bridge.cli.saving import saved_id

        run_id = saved_id(options.run)
    Settings(
        options.no_password, options.read_only, options.checkpoints, options.dataset, options.model, run_id
    ).publish()
    check_exposure(options.host)
    use_host_name()
    flags = ["--server.address", options.host, *(["--server.port", str(options.port)] if options.port else [])]
    packaged = _PACKAGE / "_app" / "app.py"
    app = packaged if packaged.exists() else _PACKAGE.parent / "app.py"
    with ExitStack() as stack:
        if options.script is not None or options.script_timeout is not None:
            from bridge.cli.inputs import optional_script

            SERVED.script = stack.enter_context(optional_script(options))
        signal.signal(signal.SIGINT, lambda *_: sys.exit(130))  # Streamlit would report Ctrl+C as a failure, with 1
        cli.main(["run", str(app), *flags], prog_name="streamlit")
    return 0
