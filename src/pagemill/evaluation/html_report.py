"""An evaluation as one HTML file, with the truth and the reading side by side. It loads nothing."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from pagemill.evaluation.evaluator import Comparison
from pagemill.evaluation.metrics import aligned
from pagemill.evaluation.wording import page_name, percent, rates, visible
from pagemill.evaluation_reports import Evaluation
from pagemill.nouns import plural

# A row of the two columns ends at the first common space after this many characters.
_ROW_CHARACTERS = 240
_CONFUSIONS_SHOWN = 20
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>pagemill evaluation</title>
<style>
:root { color-scheme: light dark; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 75rem; margin: 0 auto; padding: 1rem; }
h3, li, td { overflow-wrap: anywhere; }
h3 { margin: 2.5rem 0 0; }
table { border-collapse: collapse; }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #8884; text-align: start; vertical-align: top; }
.totals { font-size: 1.4rem; font-weight: 600; }
.lists { display: flex; flex-wrap: wrap; gap: 0 4rem; }
.scroll { max-height: 32rem; overflow: auto; }
.lists section { max-width: 100%; }
.lists :is(td, th):not(:first-child) { text-align: end; white-space: nowrap; }
.lists td:first-child { min-width: 6rem; }
.texts { width: 100%; table-layout: fixed; }
.texts td { font-family: Georgia, serif; white-space: pre-wrap; }
ins { background: #2da44e55; }
del { background: #f8514966; text-decoration: none; }
</style>
<h1>Evaluation</h1>"""


def html_report(report: Evaluation, worst: Sequence[Comparison]) -> bytes:
    """`worst` has the texts of the first of the report's pages."""
    return "\n".join(_parts(report, worst)).encode("utf-8", "replace")


def _parts(report: Evaluation, worst: Sequence[Comparison]) -> Iterator[str]:
    yield _HEAD
    yield f'<p class="totals">{rates(report)}</p>'
    yield f"<p>{plural(len(report.pages), 'page')}, {plural(report.words, 'word')}.</p>"
    yield f"<p>Normalisation: {escape(report.normalisation)}</p>"
    if report.problems:
        items = "".join(f"<li>{escape(problem)}</li>" for problem in report.problems)
        yield f'<h2>Problems</h2><ul class="scroll">{items}</ul>'
    confusions = (
        [escape(visible(found.truth)), escape(visible(found.read)), f"{found.count:,}"]
        for found in report.confusions[:_CONFUSIONS_SHOWN]
    )
    yield '<div class="lists">'
    yield _list("Pages, the worst first", ["Page", "CER", "WER", "Word F1"], _page_rows(report, len(worst)))
    yield _list("Commonest confusions", ["Truth", "Read as", "Times"], confusions)
    yield "</div><h2>Side by side</h2>"
    if len(worst) < len(report.pages):
        yield f"<p>The worst {len(worst)} pages are shown.</p>"
    for index, page in enumerate(worst):
        yield f'<h3 id="page-{index}">{escape(page_name(page.scores))}</h3><p>{rates(page.scores)}</p>'
        yield '<table class="texts"><tr><th>Truth</th><th>Read as</th></tr>'
        for truth, read in _text_rows(page):
            yield f'<tr><td dir="auto">{truth}</td><td dir="auto">{read}</td></tr>'
        yield "</table>"
    yield "</html>\n"


def _page_rows(report: Evaluation, linked: int) -> Iterator[list[str]]:
    for index, page in enumerate(report.pages):
        name = escape(page_name(page))
        link = f'<a href="#page-{index}">{name}</a>' if index < linked else name
        yield [link, *map(percent, (page.cer, page.wer, page.word_f1))]


def _list(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(f"<th>{column}</th>" for column in columns)
    body = "\n".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    table = f"<table><tr>{head}</tr>\n{body}</table>"
    return f'<section><h2>{title}</h2><div class="scroll" tabindex="0">{table}</div></section>'


def _text_rows(page: Comparison) -> Iterator[tuple[str, str]]:
    """Short rows keep the two sides level."""
    left, right, length = "", "", 0
    for read, truth in aligned(page.read, page.truth):
        if read != truth:
            left += f"<ins>{escape(truth)}</ins>" if truth else ""
            right += f"<del>{escape(read)}</del>" if read else ""
            length += max(len(read), len(truth))
            continue
        for piece in re.split(r"(?<=[\s。])", truth):
            left, right, length = left + escape(piece), right + escape(piece), length + len(piece)
            if length >= _ROW_CHARACTERS and piece.endswith((" ", "。")):
                yield left, right
                left, right, length = "", "", 0
    if length:
        yield left, right
