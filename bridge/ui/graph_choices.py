"""The sidebar's "Files and columns": what each of a graph's files and columns is, where the user knows better."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st

from bridge.core import Dataset, InputError, some
from bridge.datasets.file_roles import MAX_TABLES, column_names, role_by_name
from bridge.datasets.graph_options import AUTOMATIC, FILE_ROLES, GraphOptions
from bridge.datasets.layouts import is_layout
from bridge.evaluation.flag_values import comma_list
from bridge.io.aliases import NONE
from bridge.io.source import Source
from bridge.ui import links
from bridge.ui.state import cached
from bridge.ui.widgets import Problems, controlled, plain, until_redrawn

TITLE = "Files and columns"
# For each option, its control's label, and the roles that it gives a column.
_COLUMN_CONTROLS = {
    "labels": ("Label column", ("labels", "edge labels")),
    "ids": ("Id column", ("ids",)),
    "weights": ("Edge weight column", ("edge weights",)),
    "time": ("Time column", ("times", "edge times")),
    "groups": ("Group column", ("groups",)),
    "types": ("Type column", ("node types", "edge types")),
}


@dataclass(frozen=True)
class GivenGraph:
    names: Sequence[str]  # of the dataset, or of the files as they were given
    identity: Hashable
    files: Callable[[], list[Source]]  # none for a built-in dataset
    read: Callable[[GraphOptions], Dataset]
    is_uploaded: bool = False  # so no link can open it


@dataclass
class Choices:
    """The user's, and what there is to choose from. That is kept, since a choice can hide it or fail."""

    options: GraphOptions = AUTOMATIC
    columns: dict[str, None] = field(default_factory=dict)
    node_types: dict[str, None] = field(default_factory=dict)
    relations: dict[str, None] = field(default_factory=dict)
    failed_on: Hashable = None

    def learn_from(self, dataset: Dataset) -> None:
        self.columns |= dict.fromkeys(column for table in dataset.tables for column in table.columns)
        self.columns |= {} if dataset.tables else dict.fromkeys(dataset.nodes.columns)
        if types := dataset.graph.is_typed and dataset.flat.types:
            self.node_types, self.relations = (
                dict.fromkeys(dataset.graph.node_tables),
                dict.fromkeys(types.relation_names),
            )


def graph_with_choices(given: GivenGraph, problems: Problems) -> tuple[Dataset | None, list[str]]:
    """Read the graph as the controls say, and draw those. Return the words that follow --dataset too."""
    key = f"graph_choices:{'/'.join(given.names)}"
    choices: Choices = st.session_state.setdefault(key, Choices())
    if not given.is_uploaded and (options := links.arrived_record("graph", GraphOptions)):
        choices.options = options
    links.put_record("graph", {} if given.is_uploaded else choices.options.given)
    dataset = problems.attempt(_read, given, choices)
    files = _files(given)
    if dataset:
        choices.learn_from(dataset)
    elif files:
        choices.columns |= dict.fromkeys(cached("columns", given.identity, lambda: column_names(files), "Reading", 1))
        choices.failed_on = given.identity  # most refusals have their cure here, so the controls open
    if files or choices.node_types or choices.columns:
        with st.expander(TITLE, expanded=choices.failed_on == given.identity):
            _Controls(key, choices, dataset).draw(files)
    return dataset, _arguments(given.names, files, choices.options, dataset)


def _read(given: GivenGraph, choices: Choices) -> Dataset:
    try:
        return given.read(choices.options)
    except InputError as error:
        offered = (option.partition(" ") for option in error.diagnostic.options)
        choices.node_types |= dict.fromkeys(name for flag, _, name in offered if flag == "--node-type" and name)
        raise


def _files(given: GivenGraph) -> list[Source]:
    try:
        return cached("graph files", given.identity, given.files, "Listing the files", 1)
    except InputError:  # reading has said why
        return []


@dataclass(frozen=True)
class _Controls:
    """Each control is empty until the user chooses, and meanwhile shows what was recognised."""

    key: str
    choices: Choices
    dataset: Dataset | None

    def draw(self, files: Sequence[Source]) -> None:
        if 1 < len(files) <= MAX_TABLES and not is_layout(files) and len({file.name for file in files}) == len(files):
            for file in files:
                self._file_role(file.name)
        if self.choices.node_types:
            self._types()
        for option, (label, roles) in _COLUMN_CONTROLS.items():
            if files or (self.choices.columns and option in ("time", "groups")):
                self._select(label, option, [NONE, *self.choices.columns], self._columns_with(roles))
        if files:
            options, ends = self.choices.options, self._columns_with(("sources", "targets"))
            self._list("Edge ends", "ends", ends, "The column of the sources, a comma, and that of the targets.")
            features = self._columns_with(("features",))
            self._list("Feature columns", "features", features, "Such as age, income or f_*; or none.")
            self._list(
                "Labels that mean unlabelled", "missing", "", "Such as -1, unknown. With none, every label counts."
            )
            if options.given:
                st.button("Recognise everything again", on_click=setattr, args=(self.choices, "options", AUTOMATIC))

    def _file_role(self, name: str) -> None:
        def choose(role: Any) -> None:
            roles = {**dict(self.choices.options.files), name: role}
            self._set("files", tuple((file, role) for file, role in roles.items() if role))

        found = next((table.role for table in self.dataset.tables if table.name == name), "") if self.dataset else ""
        state = self._state(f"file:{name}", dict(self.choices.options.files).get(name), choose)
        with st.container(gap=None):  # a label on show is Markdown, and a screen reader would read out its escapes
            st.caption(plain(name))
            st.selectbox(name, FILE_ROLES, None, placeholder=_automatic(found), label_visibility="collapsed", **state)

    def _types(self) -> None:
        dataset, choices = self.dataset, self.choices
        relation = dataset.relation[1] if dataset and dataset.relation else ""
        self._select("Node type", "node_type", choices.node_types, dataset.node_type if dataset else "")
        self._select("Relation", "relation", choices.relations, relation)
        state = self._state("ignore_types", choices.options.ignore_types, lambda on: self._set("ignore_types", on))
        st.checkbox("Ignore the types", help="Read it as a plain graph, for a model that knows no types.", **state)

    def _select(self, label: str, option: str, offered: Iterable[str], found: str) -> None:
        chosen = getattr(self.choices.options, option)
        state = self._state(option, chosen, lambda value: self._set(option, value))
        names = list(dict.fromkeys([*offered, *filter(None, [chosen])]))
        st.selectbox(label, names, index=None, placeholder=_automatic(found), **state)

    def _list(self, label: str, option: str, found: str, help: str) -> None:
        chosen = ", ".join(getattr(self.choices.options, option))
        state = self._state(option, chosen, lambda text: self._set(option, comma_list(text)))
        st.text_input(label, placeholder=_automatic(found), help=help, **state)

    def _state(self, name: str, value: object, choose: Callable[[Any], None]) -> dict[str, Any]:
        key = f"{self.key}:{name}"
        return controlled(key, value, until_redrawn(key, choose))

    def _set(self, option: str, value: Any) -> None:
        self.choices.options = replace(self.choices.options, **{option: value})

    def _columns_with(self, roles: Iterable[str]) -> str:
        tables = self.dataset.tables if self.dataset else ()
        uses = ((column, use.split(" and ")) for table in tables for column, use in table.columns.items())
        return some(dict.fromkeys(column for column, found in uses if set(found).intersection(roles)), 2)


def _automatic(found: str) -> str:
    return f"automatic: {found}" if found else "automatic"


def _arguments(
    names: Sequence[str], files: Sequence[Source], options: GraphOptions, dataset: Dataset | None
) -> list[str]:
    """Several files are a FOLDER, in which those whose names do not say what they hold must be named."""
    if len(names) == 1 or dataset is None:
        return [names[0], *options.as_flags()]
    roles = {} if is_layout(files) else {table.name: table.role for table in dataset.tables}
    if sorted(roles.get(name) == "edges" for name in names) == [False, True] and not options.files:
        nodes, edges = sorted(names, key=lambda name: roles[name] == "edges")
        return [nodes, "--edges", edges, *options.as_flags()]
    unclear = {file.name: roles[file.name] for file in files if roles.get(file.name) not in (None, role_by_name(file))}
    named: dict[str, Any] = unclear | dict(options.files)
    return ["FOLDER", *replace(options, files=tuple(named.items())).as_flags()]
