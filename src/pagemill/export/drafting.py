"""Run the writers of a document's formats, each into drafts, and keep account of how they fared."""

import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pagemill.errors import DocumentError
from pagemill.export.drafts import Drafts
from pagemill.export.formats import FORMATS
from pagemill.export.formats.context import ExportContext
from pagemill.export.output_options import OutputOptions


@dataclass
class FormatOutcome:
    """`linked_name` is the outputs' name, if the format's files refer to each other by it."""

    error: DocumentError | None = None
    warnings: list[str] = field(default_factory=list)
    lacks_figures: bool = False
    linked_name: str | None = None
    options: dict[str, Any] = field(default_factory=dict)


class Drafting:
    """`choose_name` gives the name that the outputs would have now. Only a format with links asks.

    `options` gives those of a format.
    """

    def __init__(
        self,
        context: ExportContext,
        options: Callable[[str], OutputOptions],
        drafts: Drafts,
        confirm_source: Callable[[], None],
        choose_name: Callable[[], str],
    ) -> None:
        self.outcomes: dict[str, FormatOutcome] = {}
        self._context = context
        self._options = options
        self._drafts = drafts
        self._confirm_source = confirm_source
        self._choose_name = choose_name

    def draft(self, formats: Iterable[str]) -> None:
        # Those that need the name come last, as the choice depends on all the other files.
        for kind in sorted(formats, key=lambda kind: FORMATS[kind].has_links):
            self._draft(kind, self._choose_name)

    def rename(self, name: str) -> None:
        """Draft anew each format whose links use another name."""
        outdated = [
            kind for kind, outcome in self.outcomes.items() if outcome.linked_name not in (None, name)
        ]
        for kind in outdated:
            self._drafts.discard(kind)
            self._draft(kind, lambda: name)

    @property
    def errors(self) -> dict[str, DocumentError]:
        return {kind: outcome.error for kind, outcome in self.outcomes.items() if outcome.error}

    @property
    def warnings(self) -> list[str]:
        return [warning for outcome in self.outcomes.values() for warning in outcome.warnings]

    @property
    def empty_formats(self) -> list[str]:
        """Those that were made, and have no file."""
        with_files = {draft.format for draft in self._drafts.made}
        return [kind for kind, outcome in self.outcomes.items() if not (outcome.error or kind in with_files)]

    def _draft(self, kind: str, choose_name: Callable[[], str]) -> None:
        options, format = self._options(kind), FORMATS[kind]
        outcome = FormatOutcome(options=options.record(kind))

        def output_name() -> str:
            outcome.linked_name = outcome.linked_name or choose_name()
            return outcome.linked_name

        def attach(ending: str, content: bytes | Path) -> str:
            name = posixpath.basename(output_name())
            self._drafts.add(kind, ending, content, self._context.progress)
            return name + ending

        def lacks_figures(error: DocumentError) -> None:
            if not outcome.lacks_figures:
                outcome.warnings.append(
                    f"The {kind} output lacks {format.pictures}: {error.code}: {error.message}"
                )
            outcome.lacks_figures = True

        context = replace(
            options.applied(self._context),
            warn=outcome.warnings.append,
            attach=attach,
            output_name=output_name,
            lacks_figures=lacks_figures,
        )
        try:
            format.write(context, lambda part: self._drafts.create(kind, part + format.suffix))
            self._confirm_source()
            self._drafts.flush()
        except DocumentError as error:
            self._drafts.discard(kind)
            outcome = FormatOutcome(error)
        self.outcomes[kind] = outcome
