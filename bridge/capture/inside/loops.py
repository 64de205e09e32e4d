"""Skip the middle of a script's training, so that it soon reaches its own evaluation, even one that comes last.

The user's files stay as they are. Each loop in them is compiled to take its items from `Shortener.items`.
"""

import ast
import builtins
import hashlib
import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from pathlib import Path
from types import CodeType
from typing import Any, Protocol

MAX_ROUNDS = 20  # of a loop that finds a new model or split in each. A list of no more items is never cut.
PATIENCE_SECONDS = 30
_SELF = "__bridge_loops__"  # the Shortener, among the builtins
_ROUND = """
{mark} = {self}.n_cuts
try:
    pass
except Exception:
    if not {self}.is_harmless_failure({mark}):
        raise
"""


class Progress(Protocol):
    @property
    def n_updates(self) -> int:
        """Count the backward passes."""

    def n_findings(self) -> int:
        """Count the different models and held-out rows that have been evaluated."""

    def reached_test(self) -> bool: ...

    def note_failure(self) -> None: ...


class Shortener:
    """A loop that trains runs `least_rounds` times, then for as long as it shows something new, then for its last item.

    `on_imported` is called once the script has imported its libraries, and before it reads its data.
    """

    def __init__(self, least_rounds: int, on_imported: Callable[[], None]) -> None:
        self.progress: Progress | None = None  # until torch is imported
        self.n_cuts, self.on_imported, self.forever = 0, on_imported, itertools.repeat(None)
        self.sources = hashlib.sha256()
        self._least_rounds, self._patient_until = least_rounds, 0.0
        setattr(builtins, _SELF, self)

    def be_patient(self) -> None:
        """For a script that skipping breaks, or that evaluates only at some epoch in the middle."""
        self._patient_until = time.monotonic() + PATIENCE_SECONDS

    def compile(self, file_name: str, *, is_main: bool = False) -> CodeType:
        source = Path(file_name).read_bytes()
        self.sources.update(source)
        tree = _Loops().visit(ast.parse(source, file_name))
        if is_main:
            tree.body.insert(_end_of_imports(tree), ast.Expr(ast.Call(_member("on_imported"), [], [])))
        return compile(ast.fix_missing_locations(tree), file_name, "exec", dont_inherit=True)

    def items(self, items: Iterable[Any]) -> Iterable[Any]:
        is_short_list = isinstance(items, list | tuple | dict) and len(items) <= MAX_ROUNDS
        return items if self.progress is None or is_short_list else self._shortened(items, self.progress)

    def is_harmless_failure(self, n_cuts_before: int) -> bool:
        """A summary of the epochs may fail for lack of them. The script's next model or split must still be seen."""
        if self.progress is None or self.n_cuts == n_cuts_before:
            return False
        self.progress.note_failure()
        return self.progress.reached_test()

    def _shortened(self, items: Iterable[Any], progress: Progress) -> Iterator[Any]:
        iterator, n_rounds, n_findings = iter(items), 0, 0
        for item in iterator:
            n_updates = progress.n_updates
            yield item
            if progress.n_updates == n_updates:
                continue
            n_rounds, n_before, n_findings = n_rounds + 1, n_findings, progress.n_findings()
            if time.monotonic() < self._patient_until and not progress.reached_test():
                continue
            if n_rounds >= MAX_ROUNDS or (n_rounds >= self._least_rounds and n_findings == n_before):
                self.n_cuts += 1
                if hasattr(item, "__index__") and isinstance(items, Sized):  # many scripts test only at the last epoch
                    yield from deque(iterator, maxlen=1)
                return


class _Loops(ast.NodeTransformer):
    def visit_For(self, loop: ast.For) -> ast.stmt:
        self.generic_visit(loop)
        return _shortened_loop(loop)

    def visit_While(self, loop: ast.While) -> ast.stmt:
        self.generic_visit(loop)
        if loop.orelse:
            return loop
        end = ast.copy_location(ast.If(ast.UnaryOp(ast.Not(), loop.test), [ast.Break()], []), loop.test)
        rounds = ast.For(ast.Name("__round__", ast.Store()), _member("forever"), [end, *loop.body], [])
        return _shortened_loop(ast.copy_location(rounds, loop))


def _shortened_loop(loop: ast.For) -> ast.For:
    mark, attempt = ast.parse(_ROUND.format(self=_SELF, mark=f"__cuts_{loop.lineno}__")).body
    for node in (*ast.walk(mark), *ast.walk(attempt)):
        ast.copy_location(node, loop)
    assert isinstance(attempt, ast.Try)
    attempt.body, loop.body = loop.body, [mark, attempt]
    loop.iter = ast.Call(_member("items"), [loop.iter], [])
    return loop


def _member(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(_SELF, ast.Load()), name, ast.Load())


def _end_of_imports(tree: ast.Module) -> int:
    """The place after the last import that precedes every definition and loop."""
    opening = itertools.takewhile(
        lambda part: not isinstance(part, ast.FunctionDef | ast.ClassDef | ast.For), tree.body
    )
    imports = [i for i, part in enumerate(opening) if isinstance(part, ast.Import | ast.ImportFrom)]
    return imports[-1] + 1 if imports else int(ast.get_docstring(tree) is not None)
