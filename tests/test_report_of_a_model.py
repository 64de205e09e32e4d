import pytest
import torch
from sklearn.metrics import accuracy_score
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

from bridge.core import AmbiguousError, MissingError
from bridge.report import report
from tests.capture.scripts import toy

pytestmark = pytest.mark.slow

X, Y, EDGES = toy.graph()
MASKS = dict(zip(("train_mask", "val_mask", "test_mask"), toy.masks(), strict=True))
DATA = Data(X, EDGES, y=Y, **MASKS)


def headline(logits):
    test = MASKS["test_mask"]
    return f"Test accuracy<b>{accuracy_score(Y[test], logits[test].argmax(1)):.3f}</b>"


def test_a_model_and_a_graph_give_the_report_and_the_model_stays_in_its_mode():
    torch.manual_seed(0)
    model = GraphSAGE(toy.N_FEATURES, 8, 2, toy.N_CLASSES, dropout=0.5)
    html = report(model, DATA).html
    assert model.training
    assert "<h1>GraphSAGE</h1>" in html and headline(model.eval()(X, EDGES)) in html


def test_a_matrix_is_never_guessed():
    torch.manual_seed(0)
    model, adj = toy.GCN().eval(), toy.adjacency(EDGES)
    with pytest.raises(AmbiguousError, match="inputs="):
        report(model, DATA)
    with pytest.raises(MissingError):
        report(model, "cora")
    assert headline(model(X, adj)) in report(model, DATA, inputs=(X, adj)).html
    assert headline(model(X, adj)) in report(model, Y, test=MASKS["test_mask"], inputs=(X, adj)).html
