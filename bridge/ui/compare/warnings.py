"""The warnings of the runs that are compared."""

from collections.abc import Mapping

import streamlit as st

from bridge.core import counted
from bridge.evaluation.results import Results
from bridge.ui.widgets import plain
from bridge.ui.wording import on_the_page


def warnings_of(runs: Mapping[str, Results]) -> None:
    if found := [(name, warning) for name, results in runs.items() for warning in results.warnings]:
        with st.expander(counted(len(found), "warning"), icon=":material/warning:"):
            for name, warning in found:
                st.markdown(f"**{plain(name)}.** {plain(on_the_page(warning))}")
