import argparse
import collections
import io
import os
import pickle
import struct
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

from bridge.core import InputError, TooLargeError
from bridge.io.source import Source
from bridge.io.torch_files import load_entries, read_torch
from tests.checkpoints.making import saved

FORMATS = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])


class Call:
    """Unpickles as function(*arguments)."""

    def __init__(self, function, *arguments, state=None):
        self.reduced = function, arguments, state

    def __reduce__(self):
        return self.reduced


@FORMATS
def test_what_training_scripts_save_comes_back_by_path(zipped):
    content = {
        "best": np.float64(0.75),
        "name": np.str_("gcn"),
        "args": argparse.Namespace(lr=0.01, out=Path("runs"), act=torch.relu),
        "history": collections.defaultdict(list, loss=[np.float32(0.5), 0.25]),
        "model": {"w": torch.eye(2).to_sparse()},
    }
    entries = load_entries(saved(content, _use_new_zipfile_serialization=zipped))
    assert torch.equal(entries.pop(("model", "w")), torch.eye(2))
    assert entries.pop(("args", "act")) == "relu"
    assert entries == {("best",): 0.75, ("name",): "gcn", ("args", "lr"): 0.01, ("history", "loss"): [0.5, 0.25]}


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6.0).reshape(2, 3),
        np.asfortranarray(np.arange(6, dtype=np.int32).reshape(2, 3)),
        np.arange(3, dtype=">f4"),
        np.array([True, False]),
        np.array(["cat", "horse"]),
        np.zeros((0, 3)),
    ],
    ids=["float", "fortran", "big-endian", "bool", "text", "empty"],
)
def test_numpy_arrays_keep_their_values(array):
    np.testing.assert_array_equal(read_torch(saved({"a": array}))["a"], array)


def test_scalars_saved_under_numpy_1_open():
    content = saved({"best": np.float64(0.75)}, _use_new_zipfile_serialization=False).read()
    assert b"numpy._core" in content
    assert load_entries(Source("old.pt", content.replace(b"numpy._core", b"numpy.core"))) == {("best",): 0.75}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_tensors_with_gradients_become_arrays(dtype):
    logits = torch.tensor([[0.5, -2]], dtype=dtype, requires_grad=True)
    assert read_torch(saved({"logits": logits}))["logits"].tolist() == [[0.5, -2]]


@FORMATS
@pytest.mark.parametrize("route", ["system", "subprocess", "exec", "open", "method", "nested pickle"])
def test_a_pickle_that_calls_code_never_runs_it(route, zipped, tmp_path):
    marker = tmp_path / "ran"
    calls = {
        "system": Call(os.system, f"touch {marker}"),
        "subprocess": Call(subprocess.call, ["touch", str(marker)]),
        "exec": Call(exec, f"open({str(marker)!r}, 'w').close()"),
        "open": Call(open, str(marker), "w"),
        "method": Call(Path.touch, marker),
        "nested pickle": Call(pickle.loads, pickle.dumps(Call(os.mkdir, str(marker)))),
    }
    source = saved({"w": torch.ones(2), "extra": calls[route]}, _use_new_zipfile_serialization=zipped)
    try:
        assert list(load_entries(source)) == [("w",)]
    except InputError as error:
        assert "ever executed" in str(error)
    assert not marker.exists()


def test_the_allow_list_is_left_as_it_was_even_with_several_sessions():
    before, source = set(torch.serialization.get_safe_globals()), saved({"args": argparse.Namespace(lr=0.5)})
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(load_entries, [source] * 20)) == [{("args", "lr"): 0.5}] * 20
    assert set(torch.serialization.get_safe_globals()) == before


def sparse_giant():
    return torch.sparse_coo_tensor([[0], [0]], [1.0], (10**6, 10**6), check_invariants=True)


# Each would take terabytes, so a test that ends has shown that the memory was not taken.
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: torch.zeros(1).expand(10**6, 10**6), "too large"),
        (sparse_giant, "too large"),
        (lambda: torch.empty(10**6, 10**6, device="meta"), "too large"),
        (lambda: Call(bytearray, 10**12), "size cannot be checked"),
    ],
    ids=["expanded", "sparse", "meta", "bytearray"],
)
def test_a_small_file_that_declares_a_huge_tensor_is_refused(make, cause):
    source = saved({"weight": make()})
    assert source.size < 5000
    with pytest.raises(InputError, match=cause):
        load_entries(source)


def test_an_object_array_that_declares_more_than_it_holds_is_never_built():
    builder, arguments, _ = np.zeros(0).__reduce__()
    damaged = Call(builder, *arguments, state=(1, (10**12,), np.dtype(object), False, [1]))
    assert list(load_entries(saved({"w": torch.ones(2), "notes": damaged}))) == [("w",)]


def test_a_zip_that_unpacks_to_too_much_is_refused_unread(monkeypatch):
    monkeypatch.setattr(torch, "load", lambda *args, **options: pytest.fail("the archive was unpacked"))
    content = bytearray(saved({"weight": torch.ones(2)}).read())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 2**32 - 2)  # a member's unpacked size
    assert max(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()) > 4e9
    with pytest.raises(TooLargeError):
        load_entries(Source("bomb.pt", bytes(content)))


def test_containers_that_share_their_parts_are_not_walked_for_ever(monkeypatch):
    monkeypatch.setattr("bridge.io.torch_files.MAX_ENTRIES", 10_000)
    tree = [torch.ones(1)]
    for _ in range(10):
        tree = [tree] * 20
    with pytest.raises(TooLargeError, match="over 10,000 entries"):
        load_entries(saved(tree))


def torchscript():
    torch.jit.save(torch.jit.trace(torch.nn.Linear(2, 2), torch.ones(2)), stream := io.BytesIO())
    return Source("model.pt", stream.getvalue())


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: saved(torch.nn.Linear(2, 2)), r"whole pickled model.*torch\.save\(model\.state_dict\(\)"),
        (lambda: saved({"model": torch.nn.Linear(2, 2)}), "whole pickled model"),
        (torchscript, "TorchScript"),
        (lambda: saved({"w": torch.ones(2)}, pickle_protocol=4), "protocol 4"),
        (lambda: Source("log.pt", b"epoch 1 loss 0.5"), "not a PyTorch file"),
        (lambda: Source("cut.pt", saved({"w": torch.ones(200)}).read(900)), "truncated"),
        (lambda: Source("cut.safetensors", b"\xff" * 40), "truncated"),
        (lambda: saved({"w": torch.ones(2, dtype=torch.complex64)}), "complex"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        load_entries(make())
