"""How much does `bridge-eval run` add to the time of a training script?

    python -m benchmarks.recording [--repeats N]

Each script runs by itself and under the command, in turn. It times its own epochs, so the fixed start is told apart.
The fastest of the repeats counts, since other load on the machine is larger than the difference.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

START = """
import time, torch
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCN, GIN, global_add_pool
torch.manual_seed(0)
def graph(n_nodes, n_features, n_labels):
    edges = torch.randint(n_nodes, (2, 4 * n_nodes))
    return Data(torch.rand(n_nodes, n_features), edges, y=torch.randint(7, (n_labels,)))
"""
SCRIPTS = {
    "A GCN on a graph of Cora's size": """
data, model = graph(2708, 1433, 2708), GCN(1433, 16, 2, 7, dropout=0.5)
data.train_mask, data.val_mask, data.test_mask = (torch.arange(2708) % 3 == part for part in range(3))
def run_epoch():
    optimiser.zero_grad()
    F.cross_entropy(model.train()(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask]).backward()
    optimiser.step()
    with torch.no_grad():
        predicted = model.eval()(data.x, data.edge_index).argmax(1)
    return [int((predicted[mask] == data.y[mask]).sum()) for mask in (data.train_mask, data.val_mask, data.test_mask)]
n_epochs = 200
""",
    "A GIN on 1,000 graphs, in batches of 32": """
graphs, model = [graph(30, 16, 1) for _ in range(1000)], GIN(16, 64, 3, 7)
train_loader, val_loader = DataLoader(graphs[:800], 32, shuffle=True), DataLoader(graphs[800:], 32)
def outputs(batch):
    return global_add_pool(model(batch.x, batch.edge_index), batch.batch)
def run_epoch():
    model.train()
    for batch in train_loader:
        optimiser.zero_grad()
        F.cross_entropy(outputs(batch), batch.y).backward()
        optimiser.step()
    model.eval()
    with torch.no_grad():
        return sum(int((outputs(batch).argmax(1) == batch.y).sum()) for batch in val_loader)
n_epochs = 15
""",
}
END = """
optimiser = torch.optim.Adam(model.parameters())
for epoch in range(n_epochs + 1):
    run_epoch()
    if epoch == 0:
        started = time.process_time()
print(time.process_time() - started)
"""


def timed(command: list[str], home: str) -> tuple[float, float]:
    """Return the seconds of the epochs after the first, and of all the rest."""
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | {"BRIDGE_HOME": home})
    assert ("Saved as run" in done.stderr) == ("bridge" in command), done.stderr
    return float(done.stdout), time.perf_counter() - started - float(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=5)
    repeats, os.environ["OMP_NUM_THREADS"] = parser.parse_args().repeats, "1"
    with tempfile.TemporaryDirectory() as folder:
        for title, source in SCRIPTS.items():
            (script := Path(folder, "train.py")).write_text(START + source + END)
            commands = [[sys.executable, *ours, str(script)] for ours in ([], ["-m", "bridge", "run"])]
            plain, recorded = zip(
                *([timed(command, folder) for command in commands] for _ in range(repeats)), strict=True
            )
            (alone, start), (watched, our_start) = (
                [min(part) for part in zip(*times, strict=True)] for times in (plain, recorded)
            )
            print(f"{title}: epochs take {watched / alone:.3f}x of {alone:.1f} s; the rest {our_start - start:+.1f} s")


if __name__ == "__main__":
    main()
