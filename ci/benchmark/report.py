"""Figures as a table on the terminal, as JSON and as one HTML page."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import NamedTuple

from benchmark.figures import Figure, Results
from benchmark.plots import plots_of

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
table { border-collapse: collapse }
th, td { padding: .2rem .6rem; text-align: left; border-bottom: 1px solid #8884 }
.figures :is(th, td):nth-child(2) { text-align: right; font-variant-numeric: tabular-nums }
.missed { background: #e003 }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(22rem, 1fr)); gap: 1rem }
.plots svg { width: 100%; height: auto }
p { white-space: pre-wrap }
"""


class Row(NamedTuple):
    figure: str
    value: str
    unit: str
    spread: str
    target: str
    verdict: str
    note: str


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _verdict(figure: Figure) -> str:
    bound = figure.missed_bound
    if bound is None:
        return "met" if figure.has_target else ""
    gap = abs(figure.value - bound)
    return f"MISSED by {_number(gap)}" + (f" ({gap / abs(bound):.1%})" if bound else "")


def _row(figure: Figure) -> Row:
    bounds = {"at least": figure.at_least, "at most": figure.at_most}
    target = ", ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)
    value = _number(figure.value)
    ends = [_number(end) for end in (figure.low, figure.high) if end is not None]
    spread = " to ".join(ends) if figure.low != figure.high else ""
    return Row(figure.name, value, figure.unit, spread, target, _verdict(figure), figure.note or "")


def _groups(figures: Iterable[Figure]) -> dict[str, list[Figure]]:
    groups: dict[str, list[Figure]] = {}
    for figure in figures:
        groups.setdefault(figure.group, []).append(figure)
    return groups


def table(figures: Iterable[Figure]) -> Iterator[str]:
    for group, members in _groups(figures).items():
        yield f"\n{group}"
        rows = [_row(figure) for figure in members]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
            cells[1] = row.value.rjust(widths[1])
            yield "  " + "  ".join(filter(None, cells)).rstrip()


def summary(results: Results) -> Iterator[str]:
    targets = sum(figure.has_target for figure in results.figures)
    missed = [figure for figure in results.figures if figure.missed_bound is not None]
    if targets:
        yield f"{targets - len(missed)} of {targets} targets are met."
    for figure in missed:
        yield f"{figure.group}: {figure.name}: {_verdict(figure)}"
    for part, reason in results.skipped.items():
        yield f"`{part}` was skipped: {reason}"
    for rival, sentences in results.rival_faults.items():
        yield from (f"The rival `{rival}` failed {sentence}" for sentence in sentences)
    for part, reason in results.failed.items():
        yield f"`{part}` FAILED: {reason}"


def _cells(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _page(results: Results, plots: Iterable[str]) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f"<title>Penstock benchmark</title><style>{_STYLE}</style><h1>Penstock benchmark</h1>"
    yield "<table>"
    for name, value in results.conditions.items():
        yield f"<tr>{_cells('th', [name])}{_cells('td', [value])}</tr>"
    yield "</table>"
    yield _cells("p", ["\n".join(summary(results))])
    yield _cells("p", ["A value is the median of its rounds, and a whisker their whole spread."])
    yield f'<div class="plots">{"".join(plots)}</div>'
    for group, members in _groups(results.figures).items():
        yield _cells("h2", [group])
        yield f'<table class="figures"><tr>{_cells("th", map(str.capitalize, Row._fields))}</tr>'
        for figure in members:
            start = "<tr>" if figure.missed_bound is None else '<tr class="missed">'
            yield f"{start}{_cells('td', _row(figure))}</tr>"
        yield "</table>"
    yield "</html>\n"


def save_json(results: Results, folder: Path) -> None:
    figures = [figure.model_dump(exclude_none=True) for figure in results.figures]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(
        json.dumps({**vars(results), "figures": figures}, indent=2) + "\n"
    )


def save_page(results: Results, folder: Path) -> None:
    """The page holds its plots. Each is also a file, for a manual."""
    plots = dict(plots_of(results.figures))
    shutil.rmtree(folder / "plots", ignore_errors=True)
    (folder / "plots").mkdir(parents=True)
    for title, picture in plots.items():
        name = re.sub(r"\W+", "-", title.lower()).strip("-")
        (folder / "plots" / f"{name}.svg").write_text(picture, encoding="utf-8")
    (folder / "report.html").write_text("\n".join(_page(results, plots.values())), encoding="utf-8")
