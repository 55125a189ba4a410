"""Tables and figures in LaTeX and Markdown. Whatever a user or a model named stays text."""

import re
import unicodedata
from collections.abc import Sequence

from taskbound.analysis.estimate import Estimate
from taskbound.output.plain import plain
from taskbound.report.structure import Table
from taskbound.report.wording import cell, counted

_LATEX = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    # After a row's end, a bracket or a star would be read as its option.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': "''",
    **dict(
        zip(
            "\u2018\u2019\u201c\u201d\u2013\u2014\u2212",
            ("`", "'", "``", "''", "--", "---", "$-$"),
            strict=True,
        )
    ),
    **{
        sign: f"\\{name}{{}}"
        for sign, name in zip("ßøØæÆłŁ", ("ss", "o", "O", "ae", "AE", "l", "L"), strict=True)
    },
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_ROWS_IN_A_FLOAT, _WIDEST_IN_A_COLUMN, _WIDEST_CELL = 32, 60, 44


def latex(text: str) -> str:
    """It needs no package. A character that LaTeX's own fonts lack is given by its code."""
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", _one_line(text))))
    # A whole hash is wider than a column.
    escaped = re.sub(r"[0-9a-f]{16}(?=[0-9a-f]{16})", lambda part: part[0] + r"\allowbreak{}", escaped)
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", escaped)


def markdown(text: str) -> str:
    return re.sub(
        r"[\\`*\[\]<>|&#~$]|(?<!\w)_+|_+(?!\w)",
        lambda signs: "".join("\\" + one for one in signs[0]),
        _one_line(text),
    )


def markdown_table(table: Table, caption: str) -> str:
    header, *rows = ([markdown(text) for text in row] for row in _texts(table))
    lines = (f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
    return f"{''.join(lines)}\n{markdown(caption)}\n"


def latex_table(table: Table, caption: str, name: str) -> str:
    """For booktabs and graphicx. A long table is several floats, and a wide one spans both columns."""
    header, *rows = _texts(table)
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    kinds = "".join("l" if width <= _WIDEST_CELL else r"p{6.5cm}" for width in widths)
    kind = "table*" if sum(widths) + 2 * len(widths) > _WIDEST_IN_A_COLUMN else "table"
    floats = []
    for start in range(0, len(rows), _ROWS_IN_A_FLOAT):
        head, *body = (
            " & ".join(map(latex, row)) + r" \\" for row in (header, *rows[start : start + _ROWS_IN_A_FLOAT])
        )
        lines = [
            rf"\caption{{{latex(caption)}{' (Continued.)' if start else ''}}}",
            *([] if start else [rf"\label{{tab:{name}}}"]),
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{@{{}}{kinds}@{{}}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
        ]
        floats.append(_float(kind, [r"\small", *lines]))
    return "\n".join(floats)


def latex_figure(name: str, caption: str) -> str:
    include = rf"\includegraphics[width=\linewidth]{{figures/{name}.pdf}}"
    return _float("figure", [include, rf"\caption{{{latex(caption)}}}", rf"\label{{fig:{name}}}"])


def latex_document(inputs: Sequence[str]) -> str:
    """Every so often the floats are put out, since LaTeX can hold only a few."""
    body = (rf"\input{{{name}}}" + (r"\clearpage" if at % 6 == 5 else "") for at, name in enumerate(inputs))
    head = (
        r"\documentclass[twocolumn]{article}",
        r"\usepackage[margin=0.8in]{geometry}",
        r"\usepackage{booktabs,graphicx}",
    )
    return "\n".join(
        [*head, r"\extrafloats{1000}", r"\begin{document}", r"\sloppy", *body, r"\end{document}", ""]
    )


def _float(kind: str, lines: list[str]) -> str:
    return "\n".join([rf"\begin{{{kind}}}[tp]", r"\centering", *lines, rf"\end{{{kind}}}", ""])


def _texts(table: Table) -> list[list[str]]:
    def text(value: str | Estimate, kind: str) -> str:
        runs = counted(value) if kind == "rate" and not isinstance(value, str) else ""
        return ", ".join(filter(None, (cell(value, kind), runs)))

    return [list(table.columns), *(list(map(text, row, table.columns.values())) for row in table.rows)]


def _one_line(text: str) -> str:
    return plain(" ".join(text.split()))


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"
