"""Choices that the address must hold, and that Streamlit's own binding cannot: it knows labels, and omits defaults."""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from bridge.core import Diagnostic, some
from bridge.ui.widgets import controlled, show_warning

T = TypeVar("T")


def arrived(param: str) -> str | None:
    """Return what the address holds, if a link or the Back button put it there and not this page."""
    value = st.query_params.get(param)
    return None if value == st.session_state.get(f"in_address:{param}") else value


def update(**values: str | None) -> None:
    """Put values in the address. None takes one out."""
    for name, value in values.items():
        if value is None:
            st.query_params.pop(name, None)
        elif st.query_params.get(name) != value:
            st.query_params[name] = value


def put(param: str, value: str | None) -> None:
    """Make the address follow a choice that the session keeps. An empty value takes it out."""
    st.session_state[f"in_address:{param}"] = value or None
    update(**{param: value or None})


def arrived_record(param: str, kind: type[T]) -> T | None:
    """As `arrived`, for several values in one parameter."""
    if (text := arrived(param)) is None:
        return None
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_json(text)
    except ValidationError:
        note(f"The part of this link under {param!r} cannot be read, and is left out. It may have been cut short.")
        return None


def put_record(param: str, values: Mapping[str, Any]) -> None:
    put(param, json.dumps(values, separators=(",", ":"), ensure_ascii=False) if values else None)


def arrived_among(param: str, offered: Collection[str], noun: str) -> str | None:
    """As `arrived`, and say so if the link names something that is not `offered`."""
    if (wanted := arrived(param)) is not None and wanted not in offered:
        note_missing(noun, [wanted])
        return None
    return wanted


def note_missing(noun: str, names: list[str]) -> None:
    if names:
        note(f"The {noun} that this link names is not here: {some(names)}. The page is shown without it.")


def note(message: str) -> None:
    """Say how the page differs from its link, until that is dismissed or the visitor chooses something else."""
    st.session_state.setdefault("link_notes", {})[message] = None


def link_notes() -> None:
    notes = st.session_state.get("link_notes", {})
    here = st.session_state.get("page"), st.query_params.to_dict()
    for message, first_shown_at in list(notes.items()):
        if first_shown_at not in (None, here):
            del notes[message]
            continue
        notes[message] = here
        with st.container(horizontal=True, vertical_alignment="center"):
            show_warning(Diagnostic("missing", message, ""))
            st.button("Dismiss", key=f"dismiss:{message}", on_click=notes.pop, args=(message, None))


def say_missing(what: str, hint: str) -> None:
    show_warning(Diagnostic("missing", f"{what} is not here.", hint))


def pinned_choice(
    label: str,
    titles: Mapping[str, str],
    param: str,
    default: str,
    *,
    context: object,
    fate: Callable[[str], str],
    place: DeltaGenerator | None = None,
    on_change: Callable[[], object] = lambda: None,
) -> str | None:
    """A choice by id that is always in the address, since its titles and its default change as others save and edit.

    If what was chosen is gone, say so and choose nothing. Only the visitor's own change of `context`, which is what
    the `titles` depend on, brings back the default. `fate` says why an id is gone, and `place` is where.
    """

    def changed(chosen: str | None) -> None:
        st.query_params[param] = chosen or ""
        on_change()

    slot, wanted = f"pinned:{param}", st.query_params.get(param)
    last_wanted, last_context = st.session_state.get(f"{slot}:last", (None, None))
    if not wanted or (wanted not in titles and wanted == last_wanted and context != last_context):
        st.query_params[param] = wanted = default
    st.session_state[f"{slot}:last"] = wanted, context
    chosen = st.selectbox(
        label,
        list(titles),
        index=0 if wanted in titles else None,
        format_func=titles.__getitem__,
        **controlled(slot, wanted if wanted in titles else None, changed),
    )
    if chosen is None:
        with place or st.container():
            say_missing(f"What was chosen as {label}", f"{fate(wanted)} Choose another.")
    return chosen
