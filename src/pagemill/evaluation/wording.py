"""How the terminal and the HTML report write rates, pages and confusions."""

import unicodedata

from pagemill.evaluation_reports import PageScores, Scores


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{rate:.2f} %"


def rates(scores: Scores) -> str:
    return f"CER {percent(scores.cer)}, WER {percent(scores.wer)}, word F1 {percent(scores.word_f1)}"


def page_name(page: PageScores) -> str:
    number = "" if page.page is None else f", page {page.page}"
    return f"{page.path}{number}{' (no output)' if page.missing else ''}"


def visible(characters: str) -> str:
    """One side of a confusion."""
    if not characters:
        return "(nothing)"
    base = "◌" if unicodedata.combining(characters[0]) else ""
    return base + characters.replace(" ", "␣")
