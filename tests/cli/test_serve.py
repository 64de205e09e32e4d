import signal

import click
import pytest
import streamlit
from streamlit.web import cli

from bridge.ui.gate import middleware


@pytest.fixture
def launches(monkeypatch):
    """Record what Streamlit would be started with. No socket is opened."""
    calls = []
    monkeypatch.setattr(cli, "main", lambda arguments, **_: calls.append(arguments))
    monkeypatch.setenv("_BRIDGE_SERVE", "{}")
    monkeypatch.delenv("BRIDGE_PASSWORD", raising=False)
    usual = signal.getsignal(signal.SIGINT)
    yield calls
    signal.signal(signal.SIGINT, usual)


def test_the_default_is_this_machine_only(bridge_eval, launches):
    assert bridge_eval("serve").status == 0
    assert launches[0][2:4] == ["--server.address", "127.0.0.1"]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "my-machine"])
def test_serving_beyond_it_needs_a_password_or_the_flag(bridge_eval, launches, monkeypatch, host):
    refused = bridge_eval("serve", "--host", host)
    assert (refused.status, launches) == (2, [])
    assert "BRIDGE_PASSWORD" in refused.err
    assert bridge_eval("serve", "--host", host, "--no-password").status == 0
    monkeypatch.setenv("BRIDGE_PASSWORD", "secret")
    assert bridge_eval("serve", "--host", host).status == 0
    assert len(launches) == 2


def test_plain_streamlit_is_held_to_the_same_rule(launches, monkeypatch):
    monkeypatch.setattr(streamlit, "get_option", {"server.address": None}.get)
    with pytest.raises(SystemExit, match="BRIDGE_PASSWORD"):
        middleware()


@pytest.mark.parametrize("flags", [["--checkpoints", "absent"], ["--dataset", "absent.npz"], ["--model", "a.py:b"]])
def test_a_mistake_in_a_flag_shows_before_the_server_starts(bridge_eval, launches, flags):
    assert (bridge_eval("serve", *flags).status, launches) == (2, [])


def test_ctrl_c_is_no_failure(bridge_eval, launches, monkeypatch):
    @click.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
    def interrupted():
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(cli, "main", interrupted)
    outcome = bridge_eval("serve")
    assert (outcome.status, outcome.err) == (130, "")
