"""Buttons that offer a file, which is built only when it is asked for."""

import hashlib
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from bridge.ui.widgets import run_once, text_table
from bridge.views.tables.table_files import TABLE_FILES

_ICON = ":material/download:"
_MIME_TYPES = {"csv": "text/csv", "html": "text/html", "json": "application/json"}
# The browser fetches the code of each kind of element on first use, so the button may not be there yet.
_PRESS = """(function press() {
    const place = document.querySelector('.st-key-unseen_KEY'), button = place?.querySelector('button');
    if (button) button.click(); else if (place) setTimeout(press, 50);
})()"""


def download_button(label: str, content: Callable[[], Any], file_name: str, *, quiet: bool = False) -> None:
    key = _key(file_name)
    is_pressed = st.button(label, key=key, icon=_ICON, type="tertiary" if quiet else "secondary")
    _hidden_button(key, label, content, file_name, is_pressed)


def report_button(report: Callable[[bool], str], stem: str = "report") -> None:
    """`report` is told whether to include rows of data."""
    download_button("Report", partial(report, True), f"{stem}.html")
    with st.popover("Send outside", icon=":material/shield:"):
        st.caption("This version names no row, and holds no value of a feature or a column. Class names stay.")
        download_button("Download without rows", partial(report, False), f"{stem}-without-rows.html")


def table_download(card: Any, table: Callable[[], pd.DataFrame], name: str) -> None:
    """Offer a table in a card's header, as CSV, Markdown or LaTeX."""
    key = _key(name)
    with card.header_extras:
        chosen = st.menu_button("Table", list(TABLE_FILES), key=key, icon=_ICON, type="tertiary")
        suffix, write = TABLE_FILES[chosen or "CSV"]
        _hidden_button(key, "Table", lambda: write(table()), f"{name}{suffix}", chosen is not None)


def card_table(card: Any, table: pd.DataFrame, name: str) -> None:
    """Show a short table in its card, and offer it."""
    table_download(card, lambda: table, name)
    text_table(table)


def _key(name: str) -> str:
    return f"download_{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _hidden_button(key: str, label: str, content: Callable[[], Any], file_name: str, is_pressed: bool) -> None:
    """Streamlit's own button gives the file of the page as it was last drawn, without what has been typed since.

    So the button on show draws the page again, and that drawing presses this one.
    """
    mime = _MIME_TYPES.get(file_name.rpartition(".")[2], "application/octet-stream")
    with st.container(key=f"unseen_{key}"):
        st.download_button(label, content, file_name, mime, key=f"download:{file_name}", on_click="ignore")
        if is_pressed:
            run_once(_PRESS.replace("KEY", key), key, secrets.token_hex())
