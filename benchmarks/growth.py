"""How CPU time and peak memory grow from one size to ten times that, for every reader and analysis.

python -m benchmarks.growth [WORD ...]     only the rows whose title holds one of the words

Linear work grows about 10x, and a sort somewhat more. Memory is what Python, NumPy and Arrow allocate during the work,
which leaves out torch's own tensors. Each measurement starts from a run of which nothing has been computed yet.
"""

import gc
import os
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable

import pyarrow as pa

from benchmarks.graphs import SIZES
from benchmarks.growth_cases import CASES, Sample, Work
from bridge.core import InputError

TOO_FAST = 25  # marked, unless the larger size is still trivial
_pools: list[pa.MemoryPool] = []  # Arrow frees memory through the pool that gave it, so none may be dropped


def cpu_seconds(prepare: Callable[[], Work]) -> float:
    """The least of a few rounds, or one round of slow work."""
    rounds: list[float] = []
    while len(rounds) < 3 and sum(rounds) < 1:
        work = prepare()
        gc.collect()
        start = time.process_time()
        work()
        rounds.append(time.process_time() - start)
    return max(min(rounds), 1e-6)


def peak_megabytes(work: Work) -> float:
    usual = pa.default_memory_pool()
    _pools.append(pa.proxy_memory_pool(usual))
    pa.set_memory_pool(_pools[-1])
    tracemalloc.start()
    try:
        work()
        return (tracemalloc.get_traced_memory()[1] + _pools[-1].max_memory()) / 2**20
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(usual)


def row(prepare: Callable[[Sample], Work], small: Sample, large: Sample) -> str:
    prepare(small)()  # imports
    times = [cpu_seconds(lambda sample=sample: prepare(sample)) for sample in (small, large)]
    peaks = [peak_megabytes(prepare(sample)) for sample in (small, large)]
    time_ratio, memory_ratio = times[1] / times[0], peaks[1] / peaks[0]
    too_fast = (time_ratio > TOO_FAST and times[1] > 0.1) or (memory_ratio > TOO_FAST and peaks[1] > 10)
    return f"{times[1]:.3f} s | {time_ratio:.1f}x | {peaks[1]:,.0f} MB | {memory_ratio:.1f}x | {'STEEP' * too_fast}"


def main() -> None:
    words, n_nodes = [word.lower() for word in sys.argv[1:]], SIZES["arxiv"].n_nodes
    print(
        "| Work | Nodes | CPU time | Against a tenth | Peak memory | Against a tenth | |\n|---" + "|--:" * 5 + "|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"BRIDGE_HOME": folder, "BRIDGE_DATA_DIR": folder}
        samples = {divisor: Sample(n_nodes // divisor, folder) for divisor in (1, 10, 100, 1000)}
        for title, (prepare, divisor) in CASES.items():
            if not words or any(word in title.lower() for word in words):
                try:
                    cells = row(prepare, samples[10 * divisor], samples[divisor])
                except InputError as error:
                    cells = f"refused: {str(error).partition('. ')[0]} | | | |"
                print(f"| {title} | {samples[divisor].n:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
