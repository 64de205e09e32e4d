"""Have Linux itself refuse writes outside some folders, to this process and to every program that it starts."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_NO_NEW_PRIVILEGES, _PATH_BENEATH, _VERSION = 38, 1, 1
_WRITES = 0b111_1111_1111_0010  # write, remove, make, move and truncate; not execute or read
_LEAST_VERSION = 3  # Linux 6.2, which added truncation


def allow_writes_only_in(folders: Iterable[str]) -> bool:
    """Return whether the kernel can do so. It holds for this thread, and for those that start later."""
    if sys.platform != "linux":
        return False
    libc = ctypes.CDLL(None)
    if libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _VERSION) < _LEAST_VERSION:
        return False
    ruleset = libc.syscall(_CREATE_RULESET, struct.pack("=Q", _WRITES), ctypes.c_size_t(8), 0)
    for folder in filter(os.path.isdir, folders):
        descriptor = os.open(folder, os.O_PATH)
        libc.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", _WRITES, descriptor), 0)
        os.close(descriptor)
    libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    is_restricted = libc.syscall(_RESTRICT_SELF, ruleset, 0) == 0
    os.close(ruleset)
    return bool(is_restricted)
