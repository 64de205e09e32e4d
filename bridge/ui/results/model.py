"""The layers, the recipe or the plan, and the results of other recipes."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from bridge.checkpoints.recipe import recipe_file
from bridge.evaluation.results import Results
from bridge.ui.results import address
from bridge.ui.widgets import csv_button, download_button, number_table, text_table
from bridge.views.tables import model_tables


def model_tab(results: Results, adopt: Callable[[str, Any], None] | None) -> None:
    run, model = results.run, results.run.origin.model or {}
    cards = st.grid(2, min_column_width=400)
    with cards.card("Layers", caption="In running order"):
        text_table(model_tables.layer_table(run))
    hint = "Change any setting under Recipe in the sidebar" if adopt and "recipe" in model else None
    with (card := cards.card(model_tables.settings_title(run), caption=hint)):
        if "recipe" in model:
            with card.header_extras:
                recipe = recipe_file(model["recipe"])
                download_button("Download recipe", lambda: recipe, "recipe.json", "application/json", quiet=True)
        text_table(model_tables.recipe_table(run))
    if model.get("alternatives"):
        _alternatives(results, model["alternatives"], adopt)


def _alternatives(results: Results, listed: list[dict[str, Any]], adopt: Callable[[str, Any], None] | None) -> None:
    def use(i: int) -> None:
        if adopt and i:  # the first row is the recipe in use
            for name, value in model_tables.changes_in(listed[i - 1], results.run.origin.model or {}).items():
                adopt(name, value)

    caption = "The weights rule out those that are not plausible. Choose by what your script does, never by test."
    with (card := st.card("Other recipes", caption=caption + " Click one to use it." * bool(adopt), height="content")):
        table = model_tables.alternative_table(results.run)
        with card.header_extras:
            csv_button(lambda: table, "recipes")
        number_table(table, address.key("alternatives"), use)
