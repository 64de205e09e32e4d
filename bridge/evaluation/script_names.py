"""What a checkpoint's name says of a script's options: by their names, or beside the files that the script writes."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePath

_NUMBER = r"\d+(?:[.p]\d+)?(?:e[-+]?\d+)?"
_DATE = r"20\d\d[-_]?[01]\d[-_]?[0-3]\d"
_COUNTED = re.compile(r"e|ep|epoch|step|iter|run|trial|seed|split|fold|acc|auc|loss|val|test|v|version")
_RENAMED = re.compile(r"best|last|latest|final|model|weights|checkpoint|ckpt|old|new|copy|backup|my")


def other_number(name: str, options: Mapping[str, object], path: str, written: Collection[str]) -> float | None:
    """The number beside an option's name in a path, unless it may be its value. `written` are the script's files."""
    value = options[name]
    if isinstance(value, bool) or not isinstance(value, int | float) or not (stated := _stated(name, options, path)):
        return None
    own = {found[0] for file in written if (found := _stated(name, options, file))}
    if len(own) > 1 or stated[0] in own:  # it counts by this word, as fold0.pt with --fold 10, or spells it so
        return None
    meant = [abs(value), *([100 * value] if 0 < value < 1 else [])]  # a share may be named in percent
    return None if any(math.isclose(a, b) for a in stated for b in meant) else stated[0]


def _stated(name: str, options: Collection[str], path: str) -> list[float]:
    """Read the last number at an option's name, and then the other ways to read it.

    >>> [_stated("alpha", ["K"], name) for name in ("alpha=0.2/m.pt", "alpha0p2K5.pt", "alpha_0_2.pt", "alpha02.pt")]
    [[0.2], [0.2], [0.2], [2.0, 0.2]]
    >>> [_stated("k", ["top_k"], name) for name in ("appnp_K10.pt", "week3.pt", "top_k_5.pt", "k2gnn.pt")]
    [[10.0], [], [], []]
    """
    text, word = re.sub(_DATE, "", _plain(path)), _spelling(name)
    for longer in (other for other in options if other.lower().endswith(f"_{name.lower()}")):
        text = text if _spelling(longer) == word else re.sub(_spelling(longer), "", text)
    noun = rf"{word.removesuffix('s')}s?(?![a-z\d=])"  # as in 3hops and 3-hop
    if len(name) > 2 and (ahead := re.findall(rf"(?<![a-z\d.])({_NUMBER})(?:{noun}|-{noun}(?![_-]\d))", text)):
        return [float(ahead[-1].replace("p", "."))]
    end = "|".join(["[^a-z]", "$", *map(_spelling, options)])
    pattern = rf"(?:(?<![a-z\d.])(\d+)[_-]?)?(?<![a-z]){word}[ _=-]?((?>{_NUMBER}))(?={end})(?:[_-](\d+))?"
    if not (found := re.findall(pattern, text)):
        return []
    before, number, decimals = found[-1]
    readings = [] if number == "0" and decimals else [number.replace("p", ".")]
    if number.isdigit() and decimals:
        readings.append(f"{number}.{decimals}")
    elif re.fullmatch(r"0\d+", number):
        readings.append(f"0.{number[1:]}")
    return [*map(float, [*readings, *filter(None, [before])])]  # as in 2_layers_64_hidden


def _spelling(name: str) -> str:
    return "[_-]?".join(map(re.escape, re.sub(r"^n(um)?_(?=\w{3})", "", name.lower()).split("_")))


def _plain(path: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", re.sub(r"\.[a-z]\w*$", "", path)).lower()


def in_place_of(options: Mapping[str, object], path: str, written: Collection[str]) -> Iterator[tuple[list[str], str]]:
    """Yield the options whose value the script writes at a place where the path has another, with that.

    >>> [*in_place_of({"alpha": 0.1, "dataset": "Texas"}, "out/appnp_cornell_0.2.pt", ["/out/appnp_Texas_0.1.pt"])]
    [(['dataset'], 'cornell'), (['alpha'], '0.2')]
    """
    values = {name: _parts(str(value)) for name, value in options.items()}
    for level in (-1, -2):  # the file, and its folder
        parts, *own = (_parts("".join(PurePath(_plain(file)).parts[level:][:1])) for file in (path, *written))
        alike = [other for other in own if _is_alike(parts, other, values)]
        for place, (part, *own_parts) in enumerate(zip(parts, *alike, strict=True)):
            is_counted = place > 0 and _COUNTED.fullmatch(parts[place - 1]) and part[0].isdigit()
            # A 0 or a 1 may be the first epoch or run.
            if len({*own_parts}) == 1 and own_parts[0] not in (part, "0", "1") and not is_counted:
                yield [name for name in values if own_parts[0] in values[name]], part


def _parts(text: str) -> list[str]:
    return re.findall(rf"{_NUMBER}|[a-z]+", text.lower())


def _is_alike(parts: list[str], own: list[str], values: Mapping[str, list[str]]) -> bool:
    """They share a word, and differ only in numbers and in the values of options."""
    if len(parts) != len(own) or not any(a == b and a.isalpha() for a, b in zip(parts, own, strict=True)):
        return False
    return all(
        a == b
        or (a[0].isdigit() and b[0].isdigit())
        or (a.isalpha() and b.isalpha() and not _RENAMED.fullmatch(a) and any(b in value for value in values.values()))
        for a, b in zip(parts, own, strict=True)
    )
