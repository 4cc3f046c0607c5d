"""What `pagemill evaluate`, the API and the Python client tell of a comparison with ground truth."""

from pydantic import Field

from pagemill.reports import Report


class Scores(Report):
    """Rates are in percent, and null if the truth has no text."""

    cer: float | None
    wer: float | None
    word_f1: float | None
    characters: int = Field(description="In the truth.")
    words: int = Field(description="In the truth.")
    character_errors: int
    word_errors: int


class PageScores(Scores):
    path: str
    page: int | None = Field(description="Null where the truth is of a whole document.")
    document_id: int | None = Field(description="For a job's page.")
    missing: bool = Field(description="No output was found, so it counts as an empty page.")


class Confusion(Report):
    """Either side is empty where characters were left out or added."""

    truth: str
    read: str
    count: int


class Evaluation(Scores):
    """Totals over all pages, so that long pages weigh more."""

    normalisation: str
    pages: list[PageScores] = Field(description="The highest CER first.")
    confusions: list[Confusion] = Field(description="The commonest first.")
    problems: list[str] = Field(description="Truth that has no output, and files that could not be used.")
    outputs_without_truth: int = Field(description="Documents that were not scored.")
