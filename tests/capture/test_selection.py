"""Whatever a script does to take rows, they are traced back to the rows that NumPy would take."""

import numpy as np
import pytest
import torch

from bridge.capture.inside.selection import pieces_of
from bridge.capture.inside.tape import replay
from bridge.capture.inside.tracer import Tracer


def random_step(random, n_rows):
    """Return one operation, for tensors and for an array of row numbers."""
    mask, index = random.random(n_rows) < 0.8, random.integers(n_rows, size=n_rows)
    mask[0] = True
    steps = [
        (lambda t: t[torch.tensor(mask)], lambda rows: rows[mask]),
        (lambda t: t[index, :], lambda rows: rows[index]),
        (lambda t: t.index_select(0, torch.tensor(index)), lambda rows: rows[index]),
        (lambda t: t[::2], lambda rows: rows[::2]),
        (lambda t: torch.cat([t[1:], t[:1]]), lambda rows: np.r_[rows[1:], rows[:1]]),
        (lambda t: t.log_softmax(1).double().cpu().detach(), lambda rows: rows),
    ]
    return steps[random.integers(len(steps))]


@pytest.mark.parametrize("seed", range(30))
def test_rows_are_traced_back_and_a_replay_follows_the_weights(seed):
    random, x, weight = np.random.default_rng(seed), torch.randn(40, 5), torch.nn.Parameter(torch.randn(5, 3))
    tracer, rows = Tracer(listener=None, keeps_tape=True), np.arange(40)
    with tracer:
        taken = (x @ weight).relu()
        for _ in range(5):
            on_tensor, on_rows = random_step(random, len(rows))
            taken, rows = on_tensor(taken), on_rows(rows)
        predicted = taken.argmax(1)
    pieces = pieces_of(tracer.value_of(predicted))
    assert tracer.faults.found == ""
    np.testing.assert_array_equal(np.concatenate([piece.rows for piece in pieces]), rows)
    with torch.no_grad():
        weight.normal_()
    torch.testing.assert_close(replay([pieces[0].scores])[0], (x @ weight).relu())
