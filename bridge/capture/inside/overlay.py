"""Send all that a script writes, renames or deletes to a scratch folder. It sees its changes, and nobody else does."""

import builtins
import errno
import io
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial, wraps
from threading import local
from typing import Any

from bridge.capture.inside.imports import ImportHooks, is_users_file
from bridge.capture.inside.landlock import allow_writes_only_in

_DEVICES = ("/dev", "/proc", "/sys")
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Functions that open a file in native code: the position and the name of the path, and whether they write to it.
_NATIVE = {
    "torch": [("save", 1, "f", True)],
    "dgl.data.graph_serialize": [("save_graphs", 0, "filename", True), ("load_graphs", 0, "filename", False)],
    "dgl.data.tensor_serialize": [("save_tensors", 0, "filename", True), ("load_tensors", 0, "filename", False)],
    "safetensors.torch": [("save_file", 1, "filename", True), ("load_file", 0, "filename", False)],
    "sqlite3": [("connect", 0, "database", True)],
}
_COMMANDS = ("os.system", "os.exec", "os.posix_spawn", "subprocess.Popen")


class Overlay:
    """A file is copied to the scratch folder before it is changed, and a deleted one is only hidden."""

    def __init__(self, scratch: str) -> None:
        self._scratch = os.path.realpath(scratch)
        self._copies = os.path.join(self._scratch, "files")
        self.on_write: Callable[[str], None] = lambda path: None
        self._hidden: set[str] = set()
        self._thread = local()
        self._getcwd = os.getcwd

    def install(self, hooks: ImportHooks) -> None:
        is_enforced = allow_writes_only_in([self._scratch, *_DEVICES])
        builtins.open = io.open = self._wrapped(io.open, self._open)
        replacements: dict[str, Any] = {
            **dict.fromkeys(["stat", "lstat", "access", "chdir", "readlink"], partial(self._call, 0, "path", False)),
            **dict.fromkeys(["mkdir", "chmod", "utime", "truncate", "setxattr"], partial(self._call, 0, "path", True)),
            **dict.fromkeys(["remove", "unlink", "rmdir"], self._remove),
            **dict.fromkeys(["rename", "replace"], self._rename),
            **dict.fromkeys(["link", "symlink"], self._link),
            **dict.fromkeys(["listxattr", "getxattr"], partial(self._call, 0, "path", False)),
            "open": self._open_descriptor,
            "listdir": lambda _, path=".": [entry.name for entry in self._entries(path)],
            "scandir": lambda _, path=".": _Listing(self._entries(path)),
        }
        for name in replacements.keys() & vars(os):
            setattr(os, name, self._wrapped(getattr(os, name), replacements[name]))
        os.getcwd = lambda: self._absolute(self._getcwd())
        shutil.rmtree = self._wrapped(shutil.rmtree, self._remove)  # type: ignore[assignment]
        for module_name in _NATIVE:
            hooks.after(module_name, self._wrap_native)
        if not is_enforced:
            sys.addaudithook(self._refuse_commands)

    def _wrap_native(self, module: Any) -> None:
        for name, position, keyword, writes in _NATIVE[module.__name__]:
            setattr(module, name, self._wrapped(getattr(module, name), partial(self._call, position, keyword, writes)))

    def _wrapped(self, original: Callable[..., Any], replacement: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            is_by_descriptor = (args and isinstance(args[0], int)) or kwargs.get("dir_fd") is not None
            if is_by_descriptor or getattr(self._thread, "is_inside", False):
                return original(*args, **kwargs)
            with self._plain_os():
                return replacement(original, *args, **kwargs)

        for supporters in (os.supports_follow_symlinks, os.supports_fd, os.supports_dir_fd):
            if original in supporters:
                supporters.add(wrapper)
        return wrapper

    @contextmanager
    def _plain_os(self) -> Iterator[None]:
        self._thread.is_inside = True
        try:
            yield
        finally:
            self._thread.is_inside = False

    def _absolute(self, path: Any) -> str:
        """The path as the script knows it, even after it has moved into a folder of its own making."""
        absolute = os.path.normpath(os.path.join(self._getcwd(), os.fsdecode(path)))
        return absolute.removeprefix(self._copies) or os.sep

    def _places(self, path: Any) -> tuple[str, str]:
        """Return the file itself, and the place of its copy. They are the same where the script may write."""
        real = os.path.realpath(self._absolute(path))
        is_free = any(f"{real}/".startswith(f"{folder}/") for folder in (self._scratch, *_DEVICES))
        return real, real if is_free else self._copies + real

    def _is_hidden(self, real: str) -> bool:
        return any(f"{real}/".startswith(f"{hidden}/") for hidden in self._hidden)

    def _to_read(self, path: Any) -> Any:
        real, copy = self._places(path)
        if real != copy and (self._is_hidden(real) or os.path.isfile(copy) or not os.path.lexists(real)):
            if not os.path.lexists(copy):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
            return copy
        return real if self._getcwd().startswith(self._copies) else path

    def _to_write(self, path: Any, *, keeps_content: bool = True) -> Any:
        real, copy = self._places(path)
        if real == copy:
            return path
        self.on_write(real)
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        if not os.path.lexists(copy) and not self._is_hidden(real):
            if os.path.isdir(real):
                os.mkdir(copy)
            elif keeps_content and os.path.isfile(real):
                shutil.copyfile(real, copy)
        return copy

    def _call(self, position: int, name: str, writes: bool, function: Any, *args: Any, **kwargs: Any) -> Any:
        def moved(path: Any) -> Any:
            if not isinstance(path, str | bytes | os.PathLike) or path in ("", ":memory:"):
                return path
            return self._to_write(path) if writes else self._to_read(path)

        if position < len(args):
            return function(*args[:position], moved(args[position]), *args[position + 1 :], **kwargs)
        return function(*args, **{key: moved(value) if key == name else value for key, value in kwargs.items()})

    def _open(self, function: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if isinstance(file, int):
            return function(file, mode, *args, **kwargs)
        path = self._to_write(file, keeps_content="w" not in mode) if set(mode) & set("wax+") else self._to_read(file)
        if kwargs.get("opener"):  # it may open another path, as tempfile's does
            self._thread.is_inside, path = False, file
        return function(path, mode, *args, **kwargs)

    def _open_descriptor(self, function: Any, path: Any, flags: int, *args: Any, **kwargs: Any) -> int:
        return function(self._to_write(path) if flags & _WRITING_FLAGS else self._to_read(path), flags, *args, **kwargs)

    def _remove(self, _: Any, path: Any, ignore_errors: bool = False, *args: Any, **kwargs: Any) -> None:
        with suppress(*[OSError] * ignore_errors):
            os.lstat(self._to_read(path))
            real, copy = self._places(path)
            if real != copy and os.path.lexists(real):
                self._hidden.add(real)
            if os.path.isdir(copy):
                shutil.rmtree(copy)
            elif os.path.lexists(copy):
                os.remove(copy)

    def _rename(self, function: Any, src: Any, dst: Any, **kwargs: Any) -> None:
        self._copy_up(src)
        function(self._to_write(src), self._to_write(dst, keeps_content=False), **kwargs)
        real, copy = self._places(src)
        if real != copy and os.path.lexists(real):
            self._hidden.add(real)

    def _copy_up(self, path: Any) -> None:
        if os.path.isdir(self._to_write(path)):
            for entry in self._entries(path):
                self._copy_up(entry.path)

    def _link(self, function: Any, src: Any, dst: Any, *args: Any, **kwargs: Any) -> None:
        """A link out of the scratch folder would be a way to write there, so it becomes a copy."""
        source = os.path.join(os.path.dirname(os.fspath(dst)), src) if function.__name__ == "symlink" else src
        with suppress(FileNotFoundError):
            copier = shutil.copytree if os.path.isdir(self._to_read(source)) else shutil.copyfile
            copier(self._to_read(source), self._to_write(dst, keeps_content=False))

    def _entries(self, path: Any) -> list["_Entry"]:
        path = os.fsdecode("." if path is None else path)
        (real, copy), first = self._places(path), self._to_read(path)
        entries = {}
        for folder in [first, *([copy] if os.path.isdir(copy) else [])]:
            with os.scandir(folder) as listing:
                for entry in listing:
                    if folder == copy or os.path.join(real, entry.name) not in self._hidden:
                        entries[entry.name] = _Entry(entry, os.path.join(path, entry.name))
        return list(entries.values())

    def _refuse_commands(self, event: str, _: tuple[Any, ...]) -> None:
        """Without the kernel's help, nothing can keep another program from writing. Libraries run harmless ones."""
        if event in _COMMANDS:
            frame: Any = sys._getframe(1)
            while os.path.basename(frame.f_code.co_filename) in ("subprocess.py", "os.py", "<frozen os>"):
                frame = frame.f_back
            if is_users_file(frame.f_code.co_filename):
                raise PermissionError("bridge-eval runs no shell command of a script here, since it might change files")


class _Entry:
    """An entry of either folder, under the path that the script knows."""

    def __init__(self, entry: os.DirEntry[str], path: str) -> None:
        self._entry, self.name, self.path = entry, entry.name, path

    def __getattr__(self, name: str) -> Any:
        return getattr(self._entry, name)

    def __fspath__(self) -> str:
        return self.path


class _Listing(Iterator[_Entry], AbstractContextManager["_Listing"]):
    """Stands for what os.scandir returns."""

    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = iter(entries)

    def __next__(self) -> _Entry:
        return next(self._entries)

    def close(self, *_: object) -> None:
        self._entries = iter(())

    __exit__ = close
