"""Tables as text: CSV, Markdown and LaTeX. Whatever a user named stays text in each."""

import math
import re

import pandas as pd

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}


def interval_text(metric: str, value: float, low: float, high: float, sign: str = "") -> str:
    """Rates in percent."""
    if math.isnan(value):
        return ""
    factor = 100 if metric.startswith("fall_rate") else 1
    return "{} [{}, {}]".format(*(f"{factor * x:{sign}z.1f}" for x in (value, low, high)))


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = (
        isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and not re.fullmatch(r"[+-][\d.e+-]+", cell)
    )
    return f"'{cell}" if is_formula else cell


def to_csv(table: pd.DataFrame) -> str:
    text = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.assign(**{column: table[column].map(_inert) for column in text}).rename(columns=_inert)
    return safe.to_csv(index=False, float_format="%.6g")


def _cells(table: pd.DataFrame) -> list[list[str]]:
    return [[" ".join(str(cell).split()) for cell in row] for row in [table.columns, *table.fillna("").to_numpy()]]


def to_markdown(table: pd.DataFrame) -> str:
    header, *rows = [[re.sub(r"([\\`*_<>|&$~]|\](?=\())", r"\\\1", cell) for cell in row] for row in _cells(table)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def to_latex(table: pd.DataFrame) -> str:
    """Needs the booktabs package."""

    def escape(cell: str) -> str:
        return re.sub(r"[\\~^<>|\[\]&%$#_{}]", lambda found: LATEX.get(found[0], "\\" + found[0]), cell)

    header, *rows = [" & ".join(map(escape, row)) + r" \\" for row in _cells(table)]
    opening = rf"\begin{{tabular}}{{{'l' * len(table.columns)}}}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])
