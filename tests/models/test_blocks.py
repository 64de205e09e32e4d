"""What inference in blocks allocates, and where."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from bridge.checkpoints.opening import open_checkpoint
from bridge.checkpoints.recipe import with_choices
from bridge.checkpoints.runners import Rebuilt
from bridge.models import adjacency, inputs
from bridge.models import edge_block as incoming
from tests.checkpoints.making import random_graph
from tests.models.layouts import LAYOUTS, checkpoint_and_recipe

GRAPH = random_graph(directed=True, weighted=True, n_nodes=2000)
TRANSFERS = (torch.Tensor.to, torch.Tensor.copy_, torch._has_compatible_shallow_copy_type)


class Watch(TorchFunctionMode):
    """Record the largest float array on each device. "meta" stands in for a GPU, and as there, devices may not mix."""

    def __init__(self):
        super().__init__()
        self.largest = {"cpu": 0, "meta": 0}

    def __torch_function__(self, function, types, args=(), kwargs=None):
        devices = {one.device.type for one in tree_leaves((args, kwargs)) if torch.is_tensor(one) and one.ndim}
        assert len(devices) <= 1 or function in TRANSFERS, function
        if function is torch.Tensor.copy_ and args[1].is_meta:
            return args[0].zero_()
        result = function(*args, **(kwargs or {}))
        if torch.is_tensor(result) and result.is_floating_point():
            self.largest[result.device.type] = max(self.largest[result.device.type], result.numel())
        return result


def largest_arrays(name, graph_inputs):
    source, choices = checkpoint_and_recipe(name)
    runner = Rebuilt(open_checkpoint(source), GRAPH, choices)
    with torch.no_grad(), Watch() as watch:
        assert runner.run(with_choices(runner.starts[0], choices), graph_inputs).logits.shape == (GRAPH.n_nodes, 3)
    return watch.largest


@pytest.mark.parametrize("name", LAYOUTS)
def test_no_array_is_larger_than_one_layers_output(name, monkeypatch):
    monkeypatch.setattr(adjacency, "IN_CACHE", adjacency.Budget(200, 400))
    assert largest_arrays(name, inputs.Inputs(GRAPH, torch.device("cpu")))["cpu"] == GRAPH.n_nodes * 12


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_streamed_graph_sends_the_device_only_blocks(name, monkeypatch):
    monkeypatch.setattr(inputs, "on_gpu", lambda device, streamed: adjacency.Budget(200, 400, device))
    monkeypatch.setattr(incoming, "EDGE_BLOCK_CELLS", 12 * 400)
    assert 0 < largest_arrays(name, inputs.Inputs(GRAPH, torch.device("meta"), streamed=True))["meta"] <= 12 * 420
