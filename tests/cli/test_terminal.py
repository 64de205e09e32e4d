import io
import re
import signal
import subprocess
import sys

import pandas as pd
import pytest

from bridge.cli.terminal import ProgressBar, say

AWKWARD = ["[bold]a[/bold]", "[/]", ":smile:", "[link=x]b", "\\[c]", "{0}", "3.5 'd' True"]
STYLES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def narrow_screen(monkeypatch):
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "60")


def shown_by(monkeypatch, stream, *parts):
    monkeypatch.setattr(sys, "stdout", stream)
    say(*parts)
    return stream.getvalue()


def test_a_piped_table_is_plain_columns_with_a_line_for_each_row(monkeypatch):
    table = pd.DataFrame([["猫", 1, "scored"], ["horse", 200, "a"]], columns=["Run", "n", "n"])
    assert shown_by(monkeypatch, io.StringIO(), table) == "\nRun    n    n\n猫     1    scored\nhorse  200  a\n\n"


@pytest.mark.parametrize("stream", [io.StringIO, Terminal])
@pytest.mark.parametrize("term", ["xterm", "dumb"])
def test_nothing_is_cut_or_wrapped_to_a_width(monkeypatch, stream, term):
    monkeypatch.setenv("TERM", term)
    long = " ".join(["word"] * 500)
    lines = shown_by(monkeypatch, stream(), long, pd.DataFrame({"Run": [long], "Id": ["end"]})).splitlines()
    assert (lines[0], lines[3]) == (long, f"{long}  end")


@pytest.mark.parametrize("stream", [io.StringIO, Terminal])
@pytest.mark.parametrize(("text", "shown"), [*zip(AWKWARD, AWKWARD, strict=True), ("a\x1b[2J\r\n\tb", "a?[2J???b")])
def test_a_users_text_stays_text_in_sentences_headings_and_cells(monkeypatch, stream, text, shown):
    sentence, _, heading, cell, _ = shown_by(monkeypatch, stream(), text, pd.DataFrame({text: [text]})).splitlines()
    assert (sentence, STYLES.sub("", heading), cell) == (shown, shown, shown)


@pytest.mark.parametrize("text", AWKWARD)
def test_progress_is_drawn_on_a_terminal_with_its_text_as_given(monkeypatch, text):
    monkeypatch.setattr(sys, "stderr", Terminal())
    with ProgressBar() as bar:
        bar.show(text, 0.25)
    assert re.search(f"{re.escape(text)} .* 25%", STYLES.sub("", sys.stderr.getvalue()))


def test_no_progress_is_drawn_into_a_pipe_or_before_there_is_any(monkeypatch, capsys):
    with ProgressBar() as bar:
        bar.show("Epoch 1", 0.25)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys, "stderr", Terminal())
    with ProgressBar():
        pass
    assert not sys.stderr.getvalue()


@pytest.mark.slow
def test_ctrl_c_ends_a_command_by_its_signal_with_no_traceback():
    program = (
        "import signal, bridge.cli, bridge.cli.runs\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "bridge.cli.runs.run = lambda _: signal.raise_signal(signal.SIGINT)\n"
        "bridge.cli.main(['runs'])"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (-signal.SIGINT, "")
