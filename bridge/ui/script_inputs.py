"""The Evaluate page of a server that was started with a script, and the offer of that route on any other."""

import shlex

import streamlit as st

from bridge.capture.captured import CapturedScript
from bridge.core.questions import SPLIT
from bridge.datasets.splits import SplitChoice
from bridge.evaluation.provenance import with_files
from bridge.evaluation.results import Results
from bridge.io.formats import UPLOAD_SUFFIXES
from bridge.io.source import Source
from bridge.ui.checkpoint_inputs import checkpoint_picker, folder_checkpoints, listed_source
from bridge.ui.questions import Answers, answers_in_address
from bridge.ui.settings import SERVED
from bridge.ui.state import cached, identity, uploads
from bridge.ui.widgets import Problems, plain


def script_input() -> CapturedScript | None:
    if SERVED.script is None:
        return None
    help = "The model, its data and its split come from the script. Turn this off to choose a dataset instead."
    label = f"Run with {plain(SERVED.script.script.name)}"
    is_used = st.toggle(label, True, key="use_script", bind="query-params", help=help, persist_state="session")
    return SERVED.script if is_used else None


def script_checkpoint_input(problems: Problems) -> Source | None:
    folder = folder_checkpoints()
    chosen, upload = checkpoint_picker("script_checkpoint", folder, problems)
    return problems.attempt(listed_source, chosen, folder[chosen]) if chosen in folder else upload


def script_answers(source: Source) -> Answers:
    return st.session_state.setdefault(f"script_answers:{source.digest}", Answers())


def script_split_input(source: Source, problems: Problems) -> SplitChoice:
    with st.expander("Your own split"):
        help = "In place of the script's: train, val and test as masks or indices."
        files = uploads("Split file", f"script_split:{source.digest}", UPLOAD_SUFFIXES, problems, help=help)
    answers_in_address({source.digest: script_answers(source)})
    index = script_answers(source).values.get(SPLIT)
    return SplitChoice(file=files[0]) if files else SplitChoice(None if index is None else int(index))


def script_results(script: CapturedScript, source: Source, split: SplitChoice) -> Results:
    def results() -> Results:
        from bridge.evaluation.scripted import evaluate_with_script

        return Results(with_files(evaluate_with_script(source, script, split, choices=choices), [source, split.file]))

    choices = script_answers(source).choices
    return cached("script", (identity(source), split.key, tuple(choices.items())), results, f"Running {source.name}")


def script_welcome(script: CapturedScript) -> None:
    st.subheader(f"Upload a checkpoint of {plain(script.script.name)}", anchor=False)
    st.write("It is loaded into the script's own model, and scored on the script's own data and split.")


def script_offer(source: Source) -> None:
    """No script can be uploaded, since it would run on the server."""
    with st.container(border=True, key="script_offer"):
        st.markdown("**Have the script that trained it?** Then nothing needs to be guessed. Run this beside it:")
        name = f"./{source.name}" if source.name.startswith("-") else source.name
        st.code(f"bridge-eval evaluate {shlex.quote(name)} --script train.py", language=None, wrap_lines=True)
        st.markdown("Or open a dashboard that takes any checkpoint of it:")
        st.code("bridge-eval serve --script train.py", language=None, wrap_lines=True)
