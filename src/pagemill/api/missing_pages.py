"""The response headers by which a download says that it lacks pages."""

from pagemill.reports import MISSING_PAGES_HEADER, WARNING_HEADER

DOCUMENTED_HEADERS = {
    MISSING_PAGES_HEADER: {
        "description": "How many pages have no text, since they failed or were not read.",
        "schema": {"type": "integer"},
    },
    WARNING_HEADER: {"description": "What is missing, if anything is.", "schema": {"type": "string"}},
}


def missing_headers(count: int, warning: str | None) -> dict[str, str]:
    return {MISSING_PAGES_HEADER: str(count)} | ({WARNING_HEADER: warning} if warning else {})
