"""A TrainConfig as controls, drawn from the table of options. Only those that apply are shown."""

from typing import Any

import streamlit as st

from bridge.core import Dataset
from bridge.training.config import applicable, choices_for, default_config, tasks_for, with_changes
from bridge.training.options import OPTIONS, TrainConfig, parsed, spelled
from bridge.ui.widgets import Problems

_AT_THE_FRONT = ("model", "head", "pooling")
_SECTION_TITLES = {"Task": "", "Augmentation": "Augmentation", "Model": "Layers", "Training": "Training"}


def plan_input(dataset: Dataset, problems: Problems) -> TrainConfig:
    tasks = tasks_for(dataset)
    task = st.selectbox(
        "Task", tasks, format_func=tasks.__getitem__, key=f"task:{dataset.name}", persist_state="session"
    )
    changes: dict[str, Any] = st.session_state.setdefault(f"changes:{dataset.digest}:{task}", {})
    usable = {name: value for name, value in changes.items() if problems.attempt(parsed, name, value) is not None}
    config = with_changes(default_config(dataset, task), dataset, usable)
    if "id" in config.features:
        st.caption("The model learns each node by its id, so its checkpoint will run on this graph alone.")
    names = [name for name in applicable(config, dataset) if name != "task"]
    sections = {name: "Task" if name in _AT_THE_FRONT else OPTIONS[name].section for name in names}
    for section, title in _SECTION_TITLES.items():
        with st.expander(title) if title else st.container():
            for name in (name for name in names if sections[name] == section):
                _control(name, config, dataset, changes)
    st.button("Reset to the defaults", on_click=changes.clear, disabled=not changes, type="tertiary")
    return config


def _control(name: str, config: TrainConfig, dataset: Dataset, changes: dict[str, Any]) -> None:
    option, value, key = OPTIONS[name], getattr(config, name), f"plan:{name}"

    def keep() -> None:
        changes[name] = st.session_state[key]

    common: dict[str, Any] = {"key": key, "help": option.help[0].upper() + option.help[1:], "on_change": keep}
    if titles := choices_for(name, config, dataset):
        chosen = list(value) if option.kind == "choices" else [str(value)]
        # A choice that cannot work stays on offer while it is chosen, so that it can be undone.
        titles |= {choice: option.choices.get(choice, choice) for choice in chosen if choice not in titles}
        st.session_state[key] = chosen if option.kind == "choices" else chosen[0]
        select: Any = st.multiselect if option.kind == "choices" else st.selectbox
        select(option.title, list(titles), format_func=titles.__getitem__, **common)
    elif option.kind == "flag":
        st.session_state[key] = value
        st.toggle(option.title, **common)
    elif option.kind == "int":
        st.session_state[key] = value
        st.number_input(option.title, int(option.low), int(option.high), step=1, **common)
    else:  # typed, since 5e-4 and 10,5 are how people write these
        st.session_state[key] = changes.get(name, spelled(value))
        st.text_input(option.title, **common)
