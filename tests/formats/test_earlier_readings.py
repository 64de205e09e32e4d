"""Checkpoints of version 1, on tables that are now read otherwise. outputs.npz holds what that release gave."""

from pathlib import Path

import numpy as np
import pytest

from bridge.datasets.loading import open_dataset
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.io.source import Source

TABLES = Path(__file__).parent / "version-1" / "tables"


@pytest.mark.parametrize("name", ["second-id", "joined", "joined-features", "joined-alone", "coded"])
def test_a_checkpoint_gets_the_columns_and_the_split_that_it_was_trained_on(name):
    graph = open_dataset(str(TABLES / f"{name}.csv"), str(TABLES / "edges.csv"))
    run = evaluate_checkpoint(Source.at(TABLES / f"{name}.pt"), graph)
    with np.load(TABLES / "outputs.npz") as then:
        np.testing.assert_allclose(run.scores.values, then[name], rtol=1e-4, atol=1e-5)
        test = [row for row in then[f"{name} test"] if name != "coded" or row % 6]  # every sixth target is -999
    assert (run.origin.trust, run.splits["test"].tolist()) == ("verified", test)
