"""The two tables that a paper needs, for LaTeX and for Word."""

from html import escape
from typing import Any, NamedTuple

from ..core.errors import counted
from ..evaluation.text.wording import NO_VALUE, Summary, ends, percent, score
from .heat import grid_map

RATES = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}
ROWS_A_PAGE = 14
LONGEST_UNBROKEN = 36
LATEX_SIGNS = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {'"': r"\texttt{\symbol{34}}", "–": "--", "≥": r"$\geq$", "≤": r"$\leq$"}
    # Two hyphens would become a dash. After the end of a row, a bracket or a star would be an option.
    | {"-": "-{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)


class Cell(NamedTuple):
    text: str
    interval: str = ""
    bold: bool = False


class PaperTable(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[Cell]]


def paper_files(summary: Summary, details: dict[str, Any]) -> dict[str, bytes]:
    """By their paths in the results folder."""
    tables = {"grid": _grid(summary, details), "per_class": _per_class(summary, details)}
    return {
        f"tables/{name}.{suffix}": write(table).encode("utf-8", "replace")
        for name, table in tables.items()
        for suffix, write in (("tex", latex), ("html", for_word))
    }


def _grid(summary: Summary, details: dict[str, Any]) -> PaperTable:
    heat, best = grid_map(details["leaderboard"]), summary["best"]
    rows = [
        [Cell(name)]
        + [_entry(c.line, "balanced_accuracy", bold=c.bold) if c.line else Cell(c.text) for c in cells]
        for name, cells in zip(heat.rows, heat.cells, strict=True)
    ]
    low, high = score(best["corrected_ci_low"]), score(best["corrected_ci_high"])
    caption = (
        f"Balanced accuracy in % (95 % interval) of each fusion or single view with each classifier, on "
        f"{counted(summary['selection']['images'], 'held-out ' + summary['unit'])}. The scores are "
        "uncorrected for picking the best. Bold scores cannot be told from the best. "
        f"{'On the test set' if summary['test'] else 'Corrected for the pick'}, {best['candidate']} scores "
        f"{percent(best['corrected_balanced_accuracy'])} ({low}–{high})."
    )
    return PaperTable(caption, ["Fusion or view", *heat.columns], rows)


def _per_class(summary: Summary, details: dict[str, Any]) -> PaperTable:
    unit, picked = summary["unit"], summary["candidates"]["finished"]
    rows = [
        [
            Cell(line["label"]),
            Cell(f"{line['images']:,}"),
            *(_entry(line, rate) for rate in RATES),
            Cell(NO_VALUE if line["auc"] is None else f"{line['auc']:.3f}"),
        ]
        for line in details["per_class"]
    ]
    if summary["test"]:
        scored = f"{counted(summary['test']['images'], f'test {unit}')} that played no part in choosing it"
    else:
        scored = counted(summary["selection"]["images"], f"held-out {unit}")
        scored += (
            f". The scores are uncorrected for picking the best of {picked} candidates" if picked > 1 else ""
        )
    caption = (
        f"Each class against the rest, in % (95 % interval), for {summary['best']['candidate']} on {scored}. "
        "PPV and NPV hold where the classes are as common as here."
    )
    return PaperTable(caption, ["Class", f"{unit.capitalize()}s", *RATES.values(), "AUC"], rows)


def _entry(line: dict[str, Any], name: str, *, bold: bool = False) -> Cell:
    interval = "" if line[name] is None else "({}–{})".format(*map(score, ends(line, name)))
    return Cell(score(line[name]), interval, bold)


def latex(table: PaperTable) -> str:
    """A float for each page of rows, shrunk to the line's width if need be."""

    def text(plain: str) -> str:
        return "".join(letter if letter.isprintable() else " " for letter in plain).translate(LATEX_SIGNS)

    def line(entries: list[Cell]) -> str:
        cells = (rf"\textbf{{{text(each.text)}}}" if each.bold else text(each.text) for each in entries)
        return " & ".join(cells) + r" \\"

    first = "l" if all(len(row[0].text) <= LONGEST_UNBROKEN for row in table.rows) else "p{16em}"
    lines = [r"% Needs \usepackage{graphicx}. Labels beyond the Latin alphabet need XeLaTeX or LuaLaTeX."]
    for start in range(0, len(table.rows), ROWS_A_PAGE):
        lines += [
            r"\begin{table}[htbp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            r"\par\tablename~\thetable, continued\par" if start else rf"\caption{{{text(table.caption)}}}",
            r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{first}{'c' * (len(table.header) - 1)}}}",
            rf"\hline {line([Cell(name) for name in table.header])} \hline",
        ]
        for row in table.rows[start : start + ROWS_A_PAGE]:
            lines += [line(row), line([Cell(each.interval) for each in row]) + "[2pt]"]
        lines += [r"\hline", r"\end{tabular}}", r"\end{table}", *([r"\clearpage"] if start else [])]
    return "\n".join(lines) + "\n"


def for_word(table: PaperTable) -> str:
    """A page that Word opens, or that pastes into it from a browser, as a real table."""
    rule = "border-bottom:1px solid #000"
    frame = f"border-collapse:collapse;font-size:9pt;border-top:1px solid #000;{rule}"

    def cell(entry: Cell, column: int) -> str:
        text = f"<b>{escape(entry.text)}</b>" if entry.bold else escape(entry.text)
        interval = f' <br><span style="font-size:8pt">{entry.interval}</span>' if entry.interval else ""
        # Excel would otherwise run a label such as =1+1, or take 1-2 for a date.
        style = "text-align:center" if column else r"mso-number-format:'\@'"
        return f'<td style="{style}">{text}{interval}</td>'

    header = "".join(f'<th style="{rule}">{escape(name)}</th>' for name in table.header)
    rows = ("".join(cell(entry, column) for column, entry in enumerate(row)) for row in table.rows)
    return "\n".join(
        [
            '<!doctype html>\n<meta charset="utf-8">\n<title>Table</title>',
            f"<p>{escape(table.caption)}</p>",
            f'<table cellpadding="3" style="{frame}">',
            *(f"<tr>{cells}</tr>" for cells in (header, *rows)),
            "</table>\n",
        ]
    )
