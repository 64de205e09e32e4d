import numpy as np
import pytest

from bridge.core import Dataset, EdgeTable, Graph, MismatchError, NodeTable
from bridge.datasets.link_splits import find_links
from bridge.io.formats import read_arrays
from bridge.io.source import Source


def test_a_text_among_the_node_numbers_of_one_column_is_named():
    path = EdgeTable(np.array([np.arange(9), np.arange(1, 10)]), undirected=True)
    dataset = Dataset("a path", Graph.of(NodeTable(np.arange(10)), path))
    table = b"source,target,label,split\n0,1,1,test\nn3,7,0,test\n2,3,1,train\n"
    with pytest.raises(MismatchError, match="n3"):
        find_links(read_arrays(Source("links.csv", table)), dataset, "links.csv")
