import numpy as np
import pytest

from bridge.core import Dataset, EdgeTable, Graph, MismatchError, NodeTable
from bridge.datasets.link_splits import Links, find_links
from bridge.io.formats import read_arrays
from bridge.io.source import Source


def test_a_text_among_the_node_numbers_of_one_column_is_named():
    path = EdgeTable(np.array([np.arange(9), np.arange(1, 10)]), undirected=True)
    dataset = Dataset("a path", Graph.of(NodeTable(np.arange(10)), path))
    table = b"source,target,label,split\n0,1,1,test\nn3,7,0,test\n2,3,1,train\n"
    with pytest.raises(MismatchError, match="n3"):
        find_links(read_arrays(Source("links.csv", table)), dataset, "links.csv")


def test_the_edges_that_are_shown_keep_their_own_weights_and_times():
    steps = np.arange(9)
    path = EdgeTable(np.array([steps, steps + 1]), steps / 10, undirected=True, times=2000.0 + steps)
    dataset = Dataset("a path", Graph.of(NodeTable(np.arange(10)), path))
    links = Links(np.array([[3, 0], [2, 7]]), np.array([1, 0]), {"test": np.arange(2)})
    shown, kept = links.shown(dataset).edges, np.array([0, 1, 3, 4, 5, 6, 7, 8])
    np.testing.assert_equal((shown.index[0], shown.weights, shown.times), (kept, kept / 10, 2000 + kept))
