"""A recorded training: the choice between its best epoch and its last, and its learning curves."""

import streamlit as st

from bridge.core import Run
from bridge.evaluation.results import Results
from bridge.ui.charts import chart
from bridge.ui.widgets import card_grid, choice
from bridge.views.figures.curves import learning_figures
from bridge.views.tables.run_tables import epoch_title


def epoch_input(results: Results) -> Results:
    run = results.run
    if not (isinstance(run, Run) and run.other_epoch):
        return results
    titles = [epoch_title(run), epoch_title(run.other_epoch)]
    is_own = choice("Epoch", titles, "epoch", titles[0]) == titles[0]
    return results if is_own else results.analysis(_other_results)


def _other_results(run: Run) -> Results:
    return Results(run.other_epoch or run)


def training_tab(results: Results, _: str) -> None:
    run, cards = results.run, card_grid()
    assert isinstance(run, Run) and run.curves
    for title, figure in learning_figures(run.curves).items():
        with cards.card(title):
            chart(figure, f"learning:{title}", f"{title} at each epoch")
    st.caption("The curves hold what the script itself scored at each epoch.")
