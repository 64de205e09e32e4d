"""The selection, the open node and the threshold. Streamlit cannot bind these to the address, so we keep them there."""

import hashlib
from collections.abc import Callable, Hashable
from typing import Any

import streamlit as st

from bridge.analysis.choosing import with_rule
from bridge.analysis.threshold_rules import Rule, parse_threshold
from bridge.analysis.thresholds import accepts_threshold
from bridge.core import InputError, Predictions
from bridge.ui import links
from bridge.ui.widgets import show_warning


def follow(page: str, results: object) -> None:
    """Drop a selection that was made in other results. One that came with a link is kept.

    Name saved runs by their ids, since a rename has them read again.
    """
    before = st.session_state.get("selected_in")
    if before is not None and before[0] == page and before[1] != results:
        clear()
    st.session_state["selected_in"] = page, results


def selection() -> str:
    return st.query_params.get("select", "")


def select(text: str) -> None:
    links.update(select=text, node=None)


def selector(kind: str, detail: object) -> Callable[[list[Any]], None]:
    """Return what a chart calls to select the bar or the point that was clicked."""
    return lambda mark: select(f"{kind}:{mark[0]}:{detail}")


def node() -> str:
    return st.query_params.get("node", "")


def open_node(node_id: object) -> None:
    st.query_params["node"] = str(node_id)


def threshold(run: Predictions) -> float | str | None:
    """Return the threshold or the rule that the user chose, now or when they saved the run, if any.

    A rule is met anew on the present split. If it no longer can be, the page says so.
    """
    if "threshold" not in st.query_params:
        return run.origin.threshold
    try:
        chosen = parse_threshold(st.query_params["threshold"])
        if not isinstance(chosen, Rule):
            return chosen if accepts_threshold(run, chosen) else run.origin.threshold
        if str(chosen) != run.origin.threshold_rule:
            return with_rule(run, chosen).origin.threshold_rule
    except InputError as error:
        show_warning(error.diagnostic, "The threshold is not applied")
    return run.origin.threshold


def keep_threshold(owner: Hashable) -> None:
    """Keep a threshold with the scores that it was chosen for, whatever else changes, and apply it to no others.

    `owner` identifies their file. The address names it too, since a reload keeps the address and loses the uploads.
    """
    kept: dict[str, str] = st.session_state.setdefault("thresholds", {})
    code = hashlib.sha256(repr(owner).encode()).hexdigest()[:8]
    if "threshold" in st.query_params:
        kept[st.query_params.get("threshold_of", code)] = st.query_params["threshold"]
    links.update(threshold=kept.get(code), threshold_of=code if code in kept else None)


def set_threshold(chosen: float | Rule) -> None:
    st.query_params["threshold"] = str(chosen)


def clear() -> None:
    links.update(select=None, node=None)
    st.session_state["clearings"] = st.session_state.get("clearings", 0) + 1


def key(name: str) -> str:
    """Key a chart or a table so that it forgets its own highlight when the selection is cleared."""
    return f"{name}_{st.session_state.get('clearings', 0)}"
