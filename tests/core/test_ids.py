"""The short cuts for many ids and words, against plain loops."""

import numpy as np
import pandas as pd
import pytest

from bridge.core.ids import coded, positions
from bridge.io.formats import read_arrays
from bridge.io.source import Source

TEXT = np.dtypes.StringDType()
N = 40_000  # more than two blocks


@pytest.mark.parametrize("known", [[3, 0, 2, 5], [3, -2, 0], [10**15, 3], ["3", "x", "-1"]])
@pytest.mark.parametrize("dtype", [np.int8, np.int64, TEXT])
def test_positions_are_those_of_a_plain_search(known, dtype):
    extremes = [127, -128] if dtype is np.int8 else [2**63 - 1, -(2**63)]
    wanted, words = [*range(-3, 9), *extremes], list(map(str, known))
    found = positions(np.array(wanted).astype(dtype), np.array(known, TEXT if "x" in known else None))
    assert found.tolist() == [words.index(str(value)) if str(value) in words else -1 for value in wanted]


@pytest.mark.parametrize(
    "values",
    [
        np.array(["val", "", "test", "é"] * N, TEXT),
        np.array(["val"] * N + ["late"], TEXT),
        np.arange(N)[::-1].astype(TEXT),
        np.r_[np.ones(N), 0],
        np.array([2.0, np.nan, 1.0, np.nan]),
        np.zeros(0, TEXT),
    ],
)
def test_values_are_coded_as_numpy_codes_them(values):
    for found, expected in zip(coded(values), np.unique(values, return_inverse=True), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_the_last_cell_of_a_long_column_still_decides_its_type(tmp_path, suffix):
    counting, cycling = list(map(str, range(N))), ["0", "1"] * (N // 2)
    columns = {
        "few_then_word": ([*cycling, "x"], [*cycling, "x"]),
        "few_then_accent": ([*cycling, "é"], [*cycling, "é"]),
        "few_then_blank": ([*cycling, "NA"], [*map(float, cycling), np.nan]),
        "many_then_fraction": ([*counting, "0.5"], [*range(N), 0.5]),
        "many_then_hex": ([*counting, "0X1F"], [*counting, "0X1F"]),
        "words": ([f"node {i}" for i in range(N + 1)],) * 2,
        "printed": ([f"tensor({i})" for i in range(N + 1)], range(N + 1)),
        "lists": (["[1, 2]"] * (N + 1), [[1, 2]] * (N + 1)),
    }
    table, path = pd.DataFrame({name: cells for name, (cells, _) in columns.items()}), tmp_path / f"long{suffix}"
    table.to_csv(path, index=False) if suffix == ".csv" else table.to_parquet(path)
    found = read_arrays(Source.at(path))
    for name, (_, expected) in columns.items():
        np.testing.assert_array_equal(found[name].tolist(), list(expected), err_msg=name)


def test_ids_match_whether_or_not_their_file_kept_the_zeros_unless_that_is_ambiguous():
    padded, plain = np.array(["007", "010"], "T"), np.array([10, 7])
    assert positions(padded, plain).tolist() == positions(plain, padded).tolist() == [1, 0]
    assert positions(plain, np.array(["007", "7"], "T")).tolist() == [-1, 1]
