"""What the export process can be asked: by a coordinator, by `pagemill export` and by the API."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pagemill.db.documents import Document, DocumentOutcome
from pagemill.db.missing_pages import MissingPages
from pagemill.folder_identity import FolderIdentity
from pagemill.request import AcceptedRequest


@dataclass(frozen=True)
class ExportDocument:
    """Write the request's formats and the manifest line. The answer is the line's `DocumentOutcome`.

    `waited_seconds` is how long the source has been away, or None if it is not to be waited for.
    """

    document: Document
    request: AcceptedRequest
    outcome: DocumentOutcome | None
    has_written: bool
    password: str | None = field(default=None, repr=False)
    waited_seconds: float | None = None


@dataclass(frozen=True)
class FindReplacements:
    """Compare a volume's members with those that were read. The answer is `Replacements` or None."""

    document: Document
    request: AcceptedRequest


@dataclass(frozen=True)
class TakenFile:
    """An edited output whose changes are stored. `is_kept` if it holds more than those, such as baselines."""

    sha256: str
    is_kept: bool


@dataclass(frozen=True)
class RewriteOutputs:
    """Write a corrected document again, in the formats that `folder` has of it. The answer is a `Rewritten`.

    `taken` are the edited outputs that may be replaced, by their paths.
    """

    document_id: int
    folder: str
    roots: tuple[str, ...] | None
    taken: Mapping[str, TakenFile] = field(default_factory=dict)
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Rewritten:
    """`is_complete` unless a format could not be made, for which `is_source_away` may be the reason."""

    warnings: tuple[str, ...]
    is_complete: bool
    is_source_away: bool = False


@dataclass(frozen=True)
class FinishFolder:
    """Tidy the manifest. The answer lists the ids of documents that the folder has lost.

    `finished_source` is the job's first source, or None if the job has files that are not exported yet.
    """

    folder: str
    job_id: str
    roots: tuple[str, ...] | None
    identity: FolderIdentity | None
    has_written: bool
    finished_source: str | None


@dataclass(frozen=True)
class RenderOutput:
    """Write one format to `target`, and any further files beside it. The answer is a `Rendered`.

    With a `name`, figures are files that the output links to by that name. Without one they are embedded.
    """

    document_id: int
    format: str
    page: int | None
    target: Path
    name: str | None = None
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Rendered:
    """`files` are by the ending that follows the outputs' name. The first is the call's `target`."""

    files: dict[str, Path]
    missing: MissingPages
    lacks_figures: bool
    pictures: str = "figures"

    @property
    def warning(self) -> str | None:
        """What it lacks, in ASCII."""
        sentences = [self.missing.describe()] if self.missing else []
        if self.lacks_figures:
            why = "as the original is away, changed, damaged or encrypted"
            sentences.append(f"{self.pictures.capitalize()} are left out, {why}.")
        return " ".join(sentences) or None


@dataclass(frozen=True)
class RenderImage:
    """The answer is a JPEG."""

    document_id: int
    number: int
    max_side: int
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class OpenOriginal:
    """Only open it, which fails if it needs another password. The answer is its number of pages."""

    document_id: int
    password: str | None = field(default=None, repr=False)
