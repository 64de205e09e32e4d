import networkx as nx
import pytest

from tests.datasets.test_graph_tables import csv, four_files
from tests.datasets.test_typed_graphs import EDGES, NODES
from tests.ui.visiting import Visitor

pytestmark = pytest.mark.slow


def with_files(files, page="dataset"):
    return Visitor(page).set("file_uploader", "Graph", [(name, content, "text/csv") for name, content in files.items()])


def test_a_files_role_can_be_corrected_and_the_command_follows():
    files = four_files()
    files["b.csv"] = files.pop("labels.csv")
    visitor = with_files(files)
    assert (visitor.number("Classes"), visitor.find("selectbox", "b").placeholder) == (None, "automatic: nodes")
    assert visitor.set("selectbox", "b", "labels").number("Classes") == 3
    command = visitor.go("train", dataset="Your own graph").app.code[0].value
    assert "--dataset FOLDER --dataset-file=b.csv=labels" in command
    assert visitor.go("dataset", dataset="Your own graph").click("Recognise").number("Classes") is None


def test_the_page_asks_for_the_node_type_and_can_ignore_the_types():
    nodes = NODES.drop(columns="split").assign(label=[0, 1, 2, 1, 0, 0])
    visitor = with_files({"nodes.csv": csv(**nodes), "edges.csv": csv(**EDGES)})
    assert visitor.says("Files and columns in the sidebar")
    assert visitor.find("selectbox", "Node type").options == ["author", "paper"]
    assert (visitor.set("selectbox", "Node type", "paper").number("Classes"), visitor.number("Features")) == (3, 1)
    assert visitor.set("checkbox", "Ignore the types", True).number("Features") == 2


def test_bad_weights_can_be_turned_off_in_a_file_that_is_no_table():
    graph = nx.karate_club_graph()
    graph.edges[0, 1]["weight"] = float("nan")
    visitor = with_files({"club.graphml": "".join(nx.generate_graphml(graph)).encode()})
    assert visitor.says("choose no weights (Files and columns in the sidebar)")
    assert visitor.set("selectbox", "Edge weight column", "none").number("Distinct edges") == 78


def test_a_built_in_typed_graph_shows_its_types_and_times():
    visitor = Visitor("dataset").set("selectbox", "Dataset", "demo-fraud")
    assert visitor.says("Times run from 2025-01-01")
    assert any("device" in table.value.to_csv() for table in visitor.app.main.table)
    visitor.set("selectbox", "Split", "By time").set("text_input", "Val and test", "2025-03-01, 2025-06-01")
    assert visitor.says("2025-06-01")
    assert visitor.set("selectbox", "Node type", "card").says("Predicted: the nodes of type card")
