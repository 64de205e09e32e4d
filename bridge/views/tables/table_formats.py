"""Write a table of models as LaTeX, Markdown, HTML or plain text. Users' text stays text in each."""

import codecs
import hashlib
import html
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bridge.io.source import Source

FIRST_CSV_COLUMN, LAST_CSV_COLUMN = "model", "mean rank"
_MADE_WITH = "Made with bridge-eval"
_MAX_TABLE_BYTES = 2**25
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "[": "{[}",  # after the previous row's line break, these two would be read as its options
        "*": "{*}",
        "±": r"$\pm$",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "\N{MINUS SIGN}": "$-$",
        "\N{EN DASH}": "--",
        "²": r"\textsuperscript{2}",
        "↓": r"$\downarrow$",
    }
)


class Text(NamedTuple):
    """A cell. Its `remark` follows it, outside the emphasis."""

    text: str
    standing: str | None = None
    remark: str = ""


@dataclass(frozen=True)
class Style:
    escaped: Callable[[str], str]
    best: str  # each of these holds {} for the text
    tied: str
    words_for_best: str
    words_for_tied: str

    def written(self, cell: Text) -> str:
        template = {"best": self.best, "tied": self.tied}.get(cell.standing or "", "{}")
        return f"{template.format(self.escaped(cell.text))} {self.escaped(cell.remark)}".strip()


def one_line(text: str) -> str:
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def latex_text(text: str) -> str:
    r"""
    >>> print(latex_text("a_b & 5% --x"))
    a\_b \& 5\% -{}-x
    """
    return "-{}".join(part.translate(_LATEX) for part in re.split(r"-(?=-)", one_line(text)))


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&$!:#@]|(?<=www)\.", r"\\\g<0>", one_line(text))


LATEX = Style(latex_text, r"{{\bfseries\boldmath {}}}", r"\underline{{{}}}", "Bold", "underlining")
MARKDOWN = Style(markdown_text, "**{}**", "_{}_", "Bold", "italics")
HTML = Style(html.escape, "<b>{}</b>", "<u>{}</u>", "Bold", "underlining")
TERMINAL = Style(str, "{} *", "{} ~", "A star", "a tilde")
Rows = Sequence[Sequence[Text]]


def latex_row(row: Sequence[Text]) -> str:
    return " & ".join(map(LATEX.written, row)) + r" \\"


def markdown_row(row: Sequence[Text]) -> str:
    return f"| {' | '.join(map(MARKDOWN.written, row))} |"


def latex_table(head: Rows, blocks: Sequence[Rows], caption: str) -> str:
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{latex_text(caption)}}}"]
    lines += [rf"\begin{{tabular}}{{l{'c' * (len(head[0]) - 1)}}}", r"\toprule", *map(latex_row, head)]
    for block in blocks:
        lines += [r"\midrule", *map(latex_row, block)]
    body = "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])
    return body + _latex_signature(body)


def markdown_table(head: Sequence[Text], rows: Rows, caption: str) -> str:
    lines = [markdown_row(head), f"|---|{'--:|' * (len(head) - 1)}", *map(markdown_row, rows)]
    body = "\n".join([*lines, "", markdown_text(caption), "", ""])
    return body + _markdown_signature(body)


def html_table(head: Sequence[Text], rows: Rows, caption: str) -> str:
    def line(row: Sequence[Text], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{HTML.written(cell)}</{tag}>' for cell in row)}</tr>"

    body = "".join(line(row, "td") for row in rows)
    return f"<table><thead>{line(head, 'th')}</thead><tbody>{body}</tbody></table><p>{html.escape(caption)}</p>"


def is_table(source: Source) -> bool:
    """Say whether a file is a table as we wrote it. One that was edited since, or saved from a spreadsheet, is not."""
    content = source.read(_MAX_TABLE_BYTES)
    if content.startswith(codecs.BOM_UTF8 + f"{FIRST_CSV_COLUMN},".encode()):
        return content.splitlines(keepends=True)[0].endswith(f",{LAST_CSV_COLUMN}{os.linesep}".encode())
    *lines, last = content.decode(errors="replace").splitlines(keepends=True) or [""]
    return last in (sign("".join(lines)) for sign in (_latex_signature, _markdown_signature))


def _latex_signature(body: str) -> str:
    return f"% {_MADE_WITH} ({_checksum(body)}). It needs \\usepackage{{booktabs}}.\n"


def _markdown_signature(body: str) -> str:
    return f"<!-- {_MADE_WITH} ({_checksum(body)}). -->\n"


def _checksum(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:8]
