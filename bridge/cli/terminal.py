"""Plain text for a terminal."""

import sys
from collections.abc import Sequence


def printable(text: object) -> str:
    r"""Keep users' text from sending control codes to the terminal.

    >>> printable("a\x1b[2Jb")
    'a?[2Jb'
    """
    return "".join(character if character.isprintable() else "?" for character in str(text))


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def tell(line: str) -> None:
    """Say something beside the result, on standard error."""
    print(printable(line), file=sys.stderr)


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say("", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells), "")


def show_progress(text: str, share: float) -> None:
    if sys.stderr.isatty():
        print(f"\r{text} {share:.0%}\x1b[K", end="\r" if share < 1 else "\n", file=sys.stderr)
