"""Every setting of a recipe as a control. The user's choices are kept for each checkpoint."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from bridge.checkpoints.recipe import SETTINGS, parsed, read_recipe_file, spelled
from bridge.evaluation.results import Results
from bridge.evaluation.unsettled import agreed_model
from bridge.io.source import Source
from bridge.ui.state import uploads
from bridge.ui.widgets import Problems, plain

AUTOMATIC = "automatic"


def typed_choices(source: Source) -> dict[str, str]:
    choices: dict[str, str] = st.session_state.setdefault(f"choices:{source.digest}", {})
    return choices


def recipe_choices(source: Source, file: Source | None) -> dict[str, Any]:
    from_file = read_recipe_file(file.read(), file.name) if file else {}
    return from_file | {name: parsed(name, text) for name, text in typed_choices(source).items()}


def recipe_upload(source: Source, problems: Problems) -> Source | None:
    files = uploads("Recipe file", f"recipe_file:{source.digest}", [".json"], problems)
    return files[0] if files else None


def adopt(source: Source, name: str, value: Any) -> None:
    typed_choices(source)[name] = spelled(value)


def ways_back(source: Source) -> dict[str, Callable[[], None]]:
    """For each setting that the user chose, its words and the way to take it back."""
    return {
        f"{SETTINGS[name].title}: {text}": partial(_take_back, source, name)
        for name, text in sorted(typed_choices(source).items())
    }


def _take_back(source: Source, name: str) -> None:
    typed_choices(source).pop(name, None)


def recipe_editor(source: Source, results: Results | None) -> None:
    """With no results to say which settings apply, offer them all: one of them may be the cure."""
    model = (agreed_model(results.run) or {}) if results else {}
    recipe, choices = model.get("recipe", {}), typed_choices(source)
    show_all = not recipe or st.toggle("Show settings that do not apply")
    for name, setting in SETTINGS.items():
        if not (show_all or name in recipe or name in choices):
            continue
        key, is_automatic = f"setting:{name}", recipe.get(name) is not None and name not in choices
        now = spelled(recipe[name]) if is_automatic else ""
        options: dict[str, Any] = {"key": key, "help": setting.help, "on_change": _changed, "args": (source, name)}
        if setting.choices:
            st.session_state[key] = choices.get(name, AUTOMATIC)
            label = f"{setting.title} (now {plain(now)})" if now else setting.title
            st.selectbox(label, [AUTOMATIC, *map(spelled, setting.choices)], **options)
        else:
            st.session_state[key] = choices.get(name, "")
            st.text_input(setting.title, placeholder=now or AUTOMATIC, **options)
    st.button("Reset to automatic", on_click=choices.clear, disabled=not choices)


def _changed(source: Source, name: str) -> None:
    text = st.session_state[f"setting:{name}"].strip()
    if text in ("", AUTOMATIC):
        _take_back(source, name)
    else:
        typed_choices(source)[name] = text
