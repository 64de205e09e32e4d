"""Small pieces that every page uses."""

import re
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from bridge.core import Diagnostic, InputError
from bridge.ui.wording import CONTROLS, Controls, on_the_page
from bridge.views.tables.table_files import number_format

P = ParamSpec("P")
T = TypeVar("T")
CARD_WIDTH = 400


def plain(text: object) -> str:
    r"""Escape users' text for anything that Streamlit reads as Markdown.

    >>> plain("![a](b)")
    '\\!\\[a\\]\\(b\\)'
    """
    # Addresses, emoji and icons are found after escapes are read, so an invisible joiner breaks them up.
    broken = re.sub(r":(?=//|[\w/+-]+[:\[])|www(?=\.)|@(?=\w)", "\\g<0>\u2060", " ".join(str(text).split()))
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", broken)


def show_error(error: Diagnostic, controls: Controls = CONTROLS) -> None:
    st.error(plain(on_the_page(error, controls)), icon=":material/error:")


def show_warning(warning: Diagnostic, title: str = "") -> None:
    text = plain(on_the_page(warning))
    st.warning(f"**{plain(title)}.** {text}" if title else text, icon=":material/warning:")


class Problems:
    """Shows bad input at one place on the page, while the controls that can correct it are still drawn."""

    def __init__(self, controls: Controls = CONTROLS) -> None:
        self.place, self.controls, self.found = st.container(), controls, False

    def attempt(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return function(*args, **kwargs)
        except InputError as error:
            with self.place:
                show_error(error.diagnostic, self.controls)
            self.found = True
            return None

    def change(self, action: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """Attempt something that changes what the page shows, and draw the page again if it works."""
        self.attempt(action, *args, **kwargs)
        if not self.found:
            st.rerun()

    def ask(self, message: str) -> None:
        """Hold back the results until an input that is still missing has been given."""
        self.place.info(message)
        self.found = True


def controlled(key: str, value: object, choose: Callable[[Any], object]) -> dict[str, Any]:
    """Return the keywords of a widget that shows a value which is kept elsewhere, and hands a new one to `choose`."""
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: choose(st.session_state[key])}


def until_redrawn(key: str, callback: Callable[..., None]) -> Callable[..., None]:
    """Streamlit keeps every callback for the whole session, and so the results that it refers to. This does not."""
    st.session_state.setdefault("callbacks", {})[key] = callback
    return lambda *args: st.session_state["callbacks"].get(key, lambda *_: None)(*args)


def bring_into_view(key: str, cause: str) -> None:
    """Scroll to the container with this key, once for each cause. A click would otherwise seem to do nothing."""
    motion = "matchMedia('(prefers-reduced-motion)').matches ? 'auto' : 'smooth'"
    scroll = f"document.querySelector('.st-key-{key}')?.scrollIntoView({{block: 'nearest', behavior: {motion}}})"
    with st.container(key=f"unseen_{key}"):
        run_once(f"setTimeout(() => {scroll}, 150)", key, cause)


def run_once(statement: str, key: str, cause: str) -> None:
    """Run JavaScript once for each cause, however often the browser builds its element."""
    seen = f"window.seen_{key}"
    script = f"<script>if ({seen} !== '{hash(cause)}') {{ {seen} = '{hash(cause)}'; {statement} }}</script>"
    st.html(script, unsafe_allow_javascript=True)


def card_grid() -> DeltaGenerator:
    return st.grid(2, min_column_width=CARD_WIDTH)


def wide_card(title: str, caption: str | None = None, key: str | None = None) -> Any:
    return st.card(title, caption=caption, key=key, height="content")


def text_table(table: pd.DataFrame) -> None:
    """Show a short table as text, which a screen reader and the browser's search can read."""
    st.table(table.map(plain).rename(columns=plain), hide_index=True, border="horizontal")


def number_table(
    table: pd.DataFrame, key: str | None = None, on_click: Callable[[int], None] | None = None, **options: Any
) -> None:
    """Show a table that can be long or sorted. `on_click` is given the position of the row that was clicked."""

    def selected() -> None:
        if on_click and key and (cells := st.session_state[key]["selection"]["cells"]):
            on_click(cells[0][0])

    floats = table.select_dtypes("float")
    decimals = {name: st.column_config.NumberColumn(format=number_format(floats[name], 3)) for name in floats}
    options |= {"on_select": until_redrawn(key, selected), "selection_mode": "single-cell"} if on_click and key else {}
    st.dataframe(table, key=key, hide_index=True, column_config=decimals, placeholder="undefined", **options)


def choice(label: str, options: list[str], key: str, default: str | None = None) -> str:
    """One of a few of our own words, which the address holds."""
    chosen = st.segmented_control(
        label,
        options,
        default=default or options[0],
        required=True,
        key=key,
        label_visibility="collapsed",
        bind="query-params",
    )
    return chosen if chosen in options else default or options[0]


def header_select(card: Any, label: str, options: Sequence[str], **more: Any) -> Any:
    """A list in a card's header, whose choice the address holds. Only a screen reader gives its label."""
    return card.header_extras.selectbox(label, options, bind="query-params", label_visibility="collapsed", **more)
