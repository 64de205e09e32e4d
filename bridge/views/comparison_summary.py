"""A comparison as Markdown, for a pull request."""

import re
from collections.abc import Iterator

import pandas as pd

from bridge.evaluation.sweep import own_version
from bridge.views.tables.comparison_tables import SEED_CAVEAT
from bridge.views.tables.published_comparison import PublishedComparison, difference_table
from bridge.views.tables.table_formats import one_line
from bridge.views.verdict import verdict_table

SUMMARY_END = "<!-- bridge-eval summary -->\n"  # by which a bot finds its own comment, and --summary its own file
MAX_LENGTH = 60_000  # GitHub takes 65,536 characters in a comment


def summary_markdown(shown: PublishedComparison) -> str:
    """It holds no time, so the same input gives the same text."""
    kept, length = [], 0
    for block in _blocks(shown):
        if (length := length + len(block) + 2) > MAX_LENGTH:
            kept += [block[: MAX_LENGTH - length + len(block)].rpartition("\n")[0], "The rest is in the report."]
            break
        kept.append(block)
    return "\n\n".join([*kept, f"<sub>Made with bridge-eval {own_version()}. {SEED_CAVEAT}</sub>", SUMMARY_END])


def _blocks(shown: PublishedComparison) -> Iterator[str]:
    verdict = shown.verdict
    mark = "" if verdict is None else "✅ " if verdict.passed else "❌ "
    yield f"### {mark}{inert(shown.title)}"
    if verdict:
        yield from (f"**{verdict.sentence}**", _table(verdict_table(verdict)))
    yield from map(_table, shown.leaderboard())
    yield from map(inert, shown.left_out_lines())
    for pair in shown.ranking.pairs:
        yield f"#### {inert(shown.pair_title(pair))}"
        yield _table(difference_table(pair.comparison).drop(columns="Test"))
        if not (table := shown.slice_table(pair)).empty:
            yield _table(table)


def _table(table: pd.DataFrame) -> str:
    lines = [map(inert, table.columns), ["---"] * table.shape[1], *(map(inert, row) for row in table.to_numpy())]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def inert(text: object) -> str:
    r"""Keep users' text from becoming markup, a link, an emoji, a mention or a reference to an issue.

    >>> print(inert("a|b *c* <img> top_k"))
    a\|b \*c\* \<img\> top_k
    """
    line = one_line(str(text))
    # These are found after escapes are read, so an invisible joiner breaks them up.
    line = re.sub(
        r"(?<!\w)@(?=\w)|@(?=[\w-]+\.[a-zA-Z])|#(?=\d)|:(?=//|[\w+-]+:(?!\w))|www(?=\.)", "\\g<0>\u2060", line
    )
    return re.sub(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", line)
