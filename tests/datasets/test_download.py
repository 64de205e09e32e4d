"""Downloads, from a server that the test starts on this machine."""

import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from bridge.core import DamagedError, InputError, UnavailableError
from bridge.datasets import download
from bridge.datasets.catalogue import CATALOGUE
from bridge.datasets.download import RemoteFile, fetch

CONTENT = bytes(range(256)) * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested.append(self.path)
        if self.path == "/silent":
            self.server.finished.wait()
            return
        content = b"hello\n" if self.path == "/hello" else CONTENT
        content = self.server.replies.pop(0) if self.server.replies else content
        self.send_response(404 if self.path == "/absent" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:1000] if self.path in ("/cut", "/absent") else content)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("BRIDGE_DATA_DIR", str(tmp_path / "mine"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requested, server.replies, server.finished = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.finished.set()
        server.shutdown()


def test_a_file_is_downloaded_once_with_progress(server, bridge_home):
    file, fractions = RemoteFile("set/g.npz", f"{server.url}/g", SHA256), []
    path = fetch(file, lambda _, fraction: fractions.append(fraction))
    assert (path, path.read_bytes()) == (bridge_home / "datasets/set/g.npz", CONTENT)
    assert fractions == sorted(fractions)
    assert 0 < fractions[0] < fractions[-1] == 1
    assert (fetch(file), server.requested) == (path, ["/g"])


def test_a_git_blob_id_serves_as_a_checksum(server):
    blob_id = "ce013625030ba8dba906f756967f9e9ca394464a"  # echo hello | git hash-object --stdin
    assert fetch(RemoteFile("hello", f"{server.url}/hello", f"git:{blob_id}")).read_bytes() == b"hello\n"


def test_a_file_put_there_by_hand_is_not_downloaded(server, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/g.npz").write_bytes(CONTENT)
    assert fetch(RemoteFile("g.npz", f"{server.url}/g", SHA256)) == tmp_path / "mine/g.npz"
    assert not server.requested


@pytest.mark.parametrize(
    ("route", "checksum", "cause"),
    [
        ("hello", SHA256, "checksum is wrong"),
        ("absent", None, "HTTP"),
        ("cut", None, "ChunkedEncoding"),
        ("silent", None, "Timeout"),
    ],
)
def test_a_failure_leaves_no_file_and_says_where_to_put_it(server, bridge_home, monkeypatch, route, checksum, cause):
    if route == "silent":
        monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.2)
    with pytest.raises(UnavailableError, match=cause) as refusal:
        fetch(RemoteFile("set/g.npz", f"{server.url}/{route}", checksum))
    for words in (f"{server.url}/{route}", str(bridge_home / "datasets/set/g.npz"), "BRIDGE_DATA_DIR"):
        assert words in str(refusal.value)
    assert not list((bridge_home / "datasets/set").iterdir())


PAGE = b"\n<!DOCTYPE html><title>Sign in to the network</title>"


def saved(**arrays):
    np.savez(content := io.BytesIO(), **arrays)
    return content.getvalue()


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


GRAPH = saved(edges=[[0, 1], [1, 2], [2, 3]], node_labels=[0, 1, 0, 1])


def served(name, server):
    entry = CATALOGUE[name]
    return replace(entry, files=tuple(replace(file, url=f"{server.url}/file") for file in entry.files))


@pytest.mark.parametrize("name", ["cornell", "pubmed", "proteins", "ogbn-arxiv", "texas-pyg", "texas-dgl"])
@pytest.mark.parametrize("reply", [PAGE, b'{"error": "rate limit"}', b"", b"Access denied", zipped(a="b"), GRAPH[:-30]])
def test_a_reply_that_is_not_the_dataset_is_asked_for_again(server, name, reply):
    entry = served(name, server)
    entry = replace(entry, files=tuple(replace(file, checksum=None) for file in entry.files))
    server.replies = [reply] * len(entry.files)
    with pytest.raises(InputError, match="Try again"):
        entry.load()
    assert not entry.on_disk


def test_a_good_download_follows_a_bad_one_and_is_kept(server):
    entry, server.replies = served("cornell", server), [saved(other=[1]), GRAPH]
    with pytest.raises(DamagedError, match="set aside"):
        entry.load()
    assert (entry.load().n_nodes, entry.load().n_nodes, len(server.requested)) == (4, 4, 2)


def test_a_page_that_was_kept_is_replaced_but_never_in_the_users_own_folder(server, bridge_home, tmp_path):
    entry, server.replies = served("cornell", server), [GRAPH]
    for folder in (bridge_home / "datasets", tmp_path / "mine"):
        (folder / "heterophilous").mkdir(parents=True)
    (bridge_home / "datasets/heterophilous/cornell.npz").write_bytes(PAGE)
    assert entry.load().n_nodes == 4
    (own := tmp_path / "mine/heterophilous/cornell.npz").write_bytes(PAGE)
    with pytest.raises(InputError, match=r"cornell\.npz"):
        entry.load()
    assert own.read_bytes() == PAGE


def test_a_directed_graph_that_cannot_be_downloaded_points_to_the_librarys_own_folder(server):
    server.replies = [PAGE]
    with pytest.raises(InputError, match="folder in which PyG's loader left"):
        served("texas-pyg", server).load()
