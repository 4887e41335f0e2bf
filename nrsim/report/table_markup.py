"""Markdown and LaTeX for a frame of text that is indexed by section and row. Every character of it stays text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from math import ceil

import jinja2
import pandas as pd

# What one float holds, so that it fits a page in type that can be read.
_MOST_COLUMNS = 4
_MOST_ROWS = 48
_LATEX_OF = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # or the line break before them would take them
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "-": "-{}",  # two would become a dash
    "\N{EN DASH}": "--{}",
    "\N{EM DASH}": "---{}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MINUS SIGN}": "$-$",
    "µ": r"$\mu$",
    "°": r"$^\circ$",
    "±": r"$\pm$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "→": r"$\rightarrow$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_GREEK_IN_LATEX = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_LATEX = r"""% Needs \usepackage{array,booktabs,graphicx}
<% for block in blocks %>
\begin{table*}[tp]
\centering\footnotesize
\caption{<< title >><< "" if loop.first else " (continued)" >>}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\begin{tabular}{l*{<< block.columns | length >>}{>{\raggedleft\arraybackslash}p{12em}}}
\toprule
<% for heading in block.columns %> & << heading >><% endfor %> \\
<% for section, rows in block.groupby(level=0, sort=False) %>
\midrule
\multicolumn{<< block.columns | length + 1 >>}{l}{\textit{<< section >>}} \\
<% for row in rows.itertuples() %>
<< row[0][1] >> & << row[1:] | join(" & ") >> \\
<% endfor %>
<% endfor %>
\bottomrule
\end{tabular}}
\end{table*}
<% endfor %>
<% if notes %>

{\footnotesize\sloppy\noindent << notes | join("\n") >>\par}
<% endif %>
"""


def markdown(title: str, frame: pd.DataFrame, notes: Sequence[str]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    lines = [line(["", *map(markdown_text, frame.columns)]), "|---" + "|---:" * len(frame.columns) + "|"]
    for section, rows in frame.groupby(level=0, sort=False):
        lines.append(line([f"**{markdown_text(str(section))}**", *[""] * len(frame.columns)]))
        lines += [line(map(markdown_text, [name, *cells])) for (_, name), *cells in rows.itertuples()]
    paragraphs = [f"**{markdown_text(title)}**", "\n".join(lines), *map(markdown_text, notes)]
    return "\n\n".join(paragraphs) + "\n"


def markdown_text(text: str) -> str:
    """Also where a reader would see a link in it, or would take the start of a paragraph for a list."""
    entities = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
    marks = r"[&<>\\`*_\[\]|~$#@]|:(?=//)|(?<=www)\.|^[-+](?= )"
    escaped = re.sub(marks, lambda mark: entities.get(mark[0], f"\\{mark[0]}"), _on_one_line(text))
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", escaped)


def latex(title: str, frame: pd.DataFrame, notes: Sequence[str]) -> str:
    """Floats to `\\input`, each small enough for a page. The notes follow as a paragraph, which may run over pages."""
    escaped = frame.map(latex_text).rename(index=latex_text, columns=latex_text)
    template = jinja2.Template(_LATEX, "<%", "%>", "<<", ">>", "<#", "#>", trim_blocks=True, keep_trailing_newline=True)
    return template.render(title=latex_text(title), blocks=_blocks(escaped), notes=list(map(latex_text, notes)))


def _blocks(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Parts of about equal size."""

    def parts(count: int, most: int) -> Iterator[list[int]]:
        return map(list, batched(range(count), ceil(count / ceil(count / most)), strict=False))

    for columns in parts(len(frame.columns), _MOST_COLUMNS):
        for rows in parts(len(frame), _MOST_ROWS):
            yield frame.iloc[rows, columns]


def latex_text(text: str) -> str:
    """In ASCII, which every engine and font encoding reads. A character with no such form is named, as [U+4E2D]."""
    pieces = re.split(r"(?<=[_=/])|(?<=\.)(?=[A-Za-z])", _on_one_line(text))  # long names may break after these
    return r"\allowbreak{}".join("".join(map(_latex_character, piece)) for piece in pieces if piece)


def _latex_character(character: str) -> str:
    if character in _LATEX_OF or character.isascii():
        return _LATEX_OF.get(character, character)
    if character in _GREEK_IN_LATEX:
        name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
        return f"$\\{name.title() if character.isupper() else name}$"
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def _on_one_line(text: str) -> str:
    printable = (each if each.isprintable() else " " for each in unicodedata.normalize("NFC", text))
    return "".join(printable).strip()
