import numpy as np
import pytest
from sklearn.decomposition import PCA

from bridge.analysis.projection import Projection, project, rows_in_polygon, sources
from bridge.core import MissingError
from tests.runs import make_run, with_logits


@pytest.mark.parametrize(("source", "width"), [("embeddings", 8), ("embeddings", 500), ("logits", 8)])
def test_the_map_agrees_with_sklearn_in_sign_too(source, width):
    run = make_run(embeddings=np.random.default_rng(0).normal(3, size=(300, width)))
    points = (run.embeddings if source == "embeddings" else run.scores.values)[run.splits["test"]].astype(float)
    pca, found = PCA(2, svd_solver="full").fit(points), project(run, "test", source)
    np.testing.assert_array_equal(found.rows, run.splits["test"])
    np.testing.assert_allclose(found.xy, pca.transform(points), atol=1e-8)
    assert found.explained == pytest.approx(pca.explained_variance_ratio_.sum())


def test_values_that_are_not_finite_spoil_no_other_node():
    run = make_run()
    row, logits = run.splits["test"][0], run.scores.values.copy()
    run.embeddings[row, 0], logits[row, 0] = np.nan, -np.inf
    by_embedding, by_logit = project(run, "test", "embeddings"), project(with_logits(run, logits), "test", "logits")
    assert (len(by_embedding.rows), len(by_logit.rows)) == (119, 120)
    assert np.isfinite([*by_embedding.xy, *by_logit.xy]).all()


def test_one_constant_column_maps_to_a_point():
    found = project(make_run(embeddings=np.ones((300, 1))), "test", "embeddings")
    assert not found.xy.any()
    assert np.isnan(found.explained)


def test_only_what_a_run_has_can_be_mapped():
    bare = make_run(kind="classes", embeddings=None)
    assert (sources(make_run(kind="probabilities")), sources(bare)) == (["embeddings", "logits"], [])
    with pytest.raises(MissingError, match="no embeddings"):
        project(bare, "test", "embeddings")


def test_a_concave_lasso_selects_the_nodes_inside():
    xy = np.random.default_rng(0).uniform(-1, 3, size=(2000, 2))
    projection, (x, y) = Projection(np.arange(2000) + 5, xy, 1.0), xy.T
    inside = (x > 0) & (x < 2) & (y > 0) & (y < 1 + np.abs(x - 1))
    found = rows_in_polygon(projection, [0, 2, 2, 1, 0], [0, 0, 2, 1, 2])
    np.testing.assert_array_equal(found, projection.rows[inside])
    assert not len(rows_in_polygon(projection, [], []))
