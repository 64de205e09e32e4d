"""The warnings of the runs that are compared."""

from collections.abc import Mapping

import streamlit as st

from bridge.core.errors import for_the_page
from bridge.core.text import counted
from bridge.evaluation.results import Results
from bridge.ui.widgets import plain


def warnings_of(runs: Mapping[str, Results]) -> None:
    if found := [(name, doubt) for name, results in runs.items() for doubt in results.warnings]:
        with st.expander(counted(len(found), "warning"), icon=":material/warning:"):
            for name, doubt in found:
                st.markdown(f"**{plain(name)}.** {plain(for_the_page(doubt.message))}")
