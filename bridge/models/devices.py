"""Choose where to compute, and go on with the CPU when the GPU is full."""

import contextlib
from collections.abc import Callable
from typing import TypeVar

import torch

from bridge.core import InputError

T = TypeVar("T")


def choose_device(wanted: str | torch.device = "auto") -> torch.device:
    if wanted == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if str(wanted).split(":")[0] not in ("cpu", "cuda"):
        raise InputError(f"Unknown device {wanted!r}.", "Choose auto, cpu or cuda.")
    if torch.device(wanted).type == "cuda" and not torch.cuda.is_available():
        raise InputError("CUDA was asked for, but torch sees no GPU here.", "Choose the device auto or cpu.")
    return torch.device(wanted)


def on_device(
    work: Callable[[torch.device], T], device: torch.device, streamed: Callable[[torch.device], T] | None = None
) -> tuple[T, str]:
    """Return the result, and words for where it was computed. `streamed` does the same work in less GPU memory."""
    if device.type == "cpu":
        return work(device), "CPU"
    for attempt, how in ((work, ""), (streamed, ", a block at a time, because the graph does not fit in its memory")):
        with contextlib.suppress(torch.OutOfMemoryError):  # leaving this frees the tensors that its traceback holds
            if attempt:
                return attempt(device), f"GPU ({torch.cuda.get_device_name(device)}){how}"
        torch.cuda.empty_cache()
    return work(torch.device("cpu")), "CPU, because the GPU ran out of memory"
