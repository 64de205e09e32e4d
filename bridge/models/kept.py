"""Keep the tensors that were asked for last, up to a number of bytes."""

from collections.abc import Callable, Hashable

from torch import Tensor


class Kept:
    def __init__(self, most_bytes: int) -> None:
        self.most_bytes, self._tensors = most_bytes, dict[Hashable, Tensor]()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._tensors

    def get(self, key: Hashable, make: Callable[[], Tensor]) -> Tensor:
        """The latest stays whatever its size. Room for another as large as the oldest is made before it is computed."""
        if (tensor := self._tensors.pop(key, None)) is None:
            while self._is_full():
                del self._tensors[next(iter(self._tensors))]
            tensor = make()
        self._tensors[key] = tensor
        return tensor

    def _is_full(self) -> bool:
        sizes = [tensor.nbytes for tensor in self._tensors.values()]
        return bool(sizes) and sum(sizes) + sizes[0] > self.most_bytes
