"""The one error that users are shown, and help with wording it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# A cure names both ways to it, as in "(--kind, or Columns on the page)" or "(bridge-eval score, or the Score page)".
_TWO_WAYS = re.compile(r" \((?:no )?(?:--|bridge-eval )[^()]{0,200}?, or (?:([^(),]+) on the page|(the \w+ page))\)")
_READING_CONTROL = re.compile(r"(Columns|Class names|Sheet) on the page\)")


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the cure."""


def newer_version(what: str) -> InputError:
    return InputError(f"{what} was saved by a newer bridge-eval. Upgrade to open it.")


def for_the_page(message: object) -> str:
    """Leave out the command line's way to a cure.

    >>> for_the_page("Say which (--kind, or Columns on the page).")
    'Say which (Columns in the sidebar).'
    """
    return _TWO_WAYS.sub(lambda ways: f" ({ways[2] or f'{ways[1]} in the sidebar'})", str(message))


def for_a_reader(message: str) -> str:
    """Leave out both ways, for someone who has only the report."""
    return _TWO_WAYS.sub("", message)


@contextmanager
def without_reading_controls(file_name: str, cure: str) -> Iterator[None]:
    """Only a predictions file that is scored alone has controls for how it is read. Give any other this cure."""
    try:
        yield
    except InputError as error:
        if not _READING_CONTROL.search(str(error)):
            raise
        cause, *rest = re.split(r"(?<=\.) (?=[A-Z])", str(error))
        said = " ".join([for_a_reader(cause), *(one for one in rest if not _READING_CONTROL.search(one)), cure])
        raise InputError(said if file_name in said else f"{file_name}: {said}") from error
