"""Act when the script imports a library, and tell the user's own files from the libraries'.

torch is patched only once the script imports it, since scripts set its environment variables first.
"""

import sys
import sysconfig
from collections.abc import Callable, Sequence
from functools import cache, wraps
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_NOT_THE_USERS = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[2])


@cache
def is_users_file(file_name: str) -> bool:
    path = Path(file_name)
    is_installed = {"site-packages", "dist-packages"} & set(path.parts) or any(map(path.is_relative_to, _NOT_THE_USERS))
    return not (is_installed or file_name.startswith("<"))


def replace_method(owner: type, name: str, replacement: Callable[..., Any]) -> None:
    """The replacement is given the original first."""

    @wraps(original := getattr(owner, name))
    def method(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    setattr(owner, name, method)


class ImportHooks:
    """`compile_users_file` compiles each of the user's modules, in place of Python."""

    def __init__(self, compile_users_file: Callable[[str], CodeType] | None = None) -> None:
        self._compile = compile_users_file
        self._actions: dict[str, list[Callable[[Any], None]]] = {}
        self._importing: set[str] = set()
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def after(self, module_name: str, action: Callable[[Any], None]) -> None:
        if module_name in sys.modules and module_name not in self._importing:
            action(sys.modules[module_name])
        else:
            self._actions.setdefault(module_name, []).append(action)

    def patch(self, module_name: str, class_name: str, method_name: str, replacement: Callable[..., Any]) -> None:
        """Call `replace_method` once the script has imported the module."""
        self.after(module_name, lambda module: replace_method(getattr(module, class_name), method_name, replacement))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # A library that is the first to import torch is only half there when the actions for it are added.
        is_watched = name in self._actions or "torch" in self._actions
        spec = PathFinder.find_spec(name, path, target) if self._compile or is_watched else None
        loader: Any = spec and spec.loader
        if not isinstance(loader, SourceFileLoader):
            return spec
        hooks = self

        class Loader(SourceFileLoader):
            def get_code(self, fullname: str) -> CodeType | None:
                if hooks._compile and is_users_file(self.path):
                    return hooks._compile(self.path)
                return super().get_code(fullname)

            def exec_module(self, module: ModuleType) -> None:
                hooks._importing.add(name)
                try:
                    super().exec_module(module)
                finally:
                    hooks._importing.discard(name)
                for action in hooks._actions.pop(name, ()):
                    action(module)

        if spec and (is_watched or is_users_file(loader.path)):
            spec.loader = Loader(loader.name, loader.path)
        return spec
