"""Turn drafts into outputs: choose their name, add the manifest line, and move the files into place."""

from collections.abc import Iterator

from pagemill.db.documents import Document
from pagemill.errors import shorten
from pagemill.export.corrected_outputs import OutputRevisions
from pagemill.export.drafting import FormatOutcome
from pagemill.export.drafts import Draft
from pagemill.export.formats import FORMATS
from pagemill.export.manifest.base import Manifest
from pagemill.export.manifest.index import Entry
from pagemill.export.manifest.naming import (
    Placement,
    earlier_entry,
    find_surplus,
    keep_figures,
    place_outputs,
)
from pagemill.nouns import plural
from pagemill.settings import Settings
from pagemill.storage.files import remove

_EARLIER_JOBS = 16


class NameChangedError(Exception):
    """The name that drafts use in their links is not the one that the outputs can have."""

    def __init__(self, name: str) -> None:
        self.name = name


def commit(
    manifest: Manifest,
    settings: Settings,
    document: Document,
    entry: Entry,
    digests: dict[Draft, str],
    formats: dict[str, FormatOutcome],
    has_written: bool,
    revisions: OutputRevisions,
) -> bool:
    """False if another writer came between. Once the line is in, `entry` has its warnings."""
    with manifest.locked():
        if has_written:
            manifest.require_job(document.job_id)
        earlier = earlier_entry(manifest, settings, document)
        line = entry | _inherited(manifest, document, earlier)
        placement = Placement("")
        if digests or (line["name"] and "empty_formats" in line):
            placement = _place(manifest, document, earlier, digests, formats)
            spared, warnings = revisions.spare(manifest, placement, earlier) if earlier else (set(), [])
            digests = {d: digest for d, digest in digests.items() if placement.name + d.suffix not in spared}
            manifest.prepare(placement.name)
            line |= _with_outputs(line, placement, digests, formats, revisions)
            line["warnings"] += [*warnings, *(_losses(earlier, line) if earlier and digests else ())]
        if revisions.rewrite and earlier and earlier.get("job") == document.job_id:
            line["failed_formats"] = earlier.get("failed_formats", {})
        # Before the line that drops them, so that a crash leaves none of them unlisted.
        for file in placement.surplus:
            remove(manifest.location_of(file), settings)
        if not manifest.append(line):
            return False
        entry["warnings"] = line["warnings"]
        for file, name in (placement.edited | placement.set_aside).items():
            manifest.set_aside(file, name)
        # In S3 that made a copy, and a table that is no more has no successor to replace it.
        for file in (placement.edited | placement.set_aside).keys() - {
            placement.name + draft.suffix for draft in digests
        }:
            remove(manifest.location_of(file), settings)
        for draft in digests:
            manifest.place(draft.path, placement.name + draft.suffix)
    return not (digests and manifest.overtaken(line))


def _place(
    manifest: Manifest,
    document: Document,
    earlier: Entry | None,
    digests: dict[Draft, str],
    formats: dict[str, FormatOutcome],
) -> Placement:
    by_suffix = {draft.suffix: digest for draft, digest in digests.items()}
    placement = place_outputs(manifest, document, earlier, by_suffix)
    if any(outcome.linked_name not in (None, placement.name) for outcome in formats.values()):
        raise NameChangedError(placement.name)
    if earlier:
        whole = [kind for kind, outcome in formats.items() if not (outcome.error or outcome.lacks_figures)]
        find_surplus(manifest, placement, earlier, whole, by_suffix)
        lacking = (FORMATS[kind] for kind, outcome in formats.items() if outcome.lacks_figures)
        # Page images keep their names, so a new output links to those that are there.
        keep_figures(manifest, placement, earlier, (f.suffix for f in lacking if f.pictures == "figures"))
    return placement


def _inherited(manifest: Manifest, document: Document, earlier: Entry | None) -> Entry:
    """What a line takes over from the one that it supersedes."""
    if earlier is None:
        return {"name": None, "outputs": []}
    jobs = dict.fromkeys([*earlier.get("earlier_jobs", ()), earlier.get("job")])
    optional = {
        "moved_from": earlier["location"] != document.location and earlier["location"],
        "earlier_jobs": [job for job in jobs if job and job != document.job_id][-_EARLIER_JOBS:],
        "edited": [kept for kept in earlier.get("edited", ()) if manifest.holds(kept["path"])],
    }
    return {"name": earlier["name"], "outputs": earlier["outputs"]} | {k: v for k, v in optional.items() if v}


def _with_outputs(
    line: Entry,
    placement: Placement,
    digests: dict[Draft, str],
    formats: dict[str, FormatOutcome],
    revisions: OutputRevisions,
) -> Entry:
    name = placement.name
    not_ours = {
        *placement.foreign,
        *placement.left_edited,
        *placement.edited,
        *placement.surplus,
        *placement.set_aside,
    }
    outputs = {output["path"]: output for output in line["outputs"] if output["path"] not in not_ours}
    for draft, digest in digests.items():
        path = name + draft.suffix
        outputs[path] = {"path": path, "format": draft.format, "sha256": digest, "job": line["job"]}
        outputs[path] |= revisions.fields_for(draft)
        if placement.replaced.get(path, digest) != digest:
            outputs[path]["replaces"] = placement.replaced[path]
        if draft.suffix == FORMATS[draft.format].suffix and formats[draft.format].options:
            outputs[path]["options"] = formats[draft.format].options
        if formats[draft.format].lacks_figures:
            outputs[path]["lacks_figures"] = True
    warnings = [
        *line["warnings"],
        *(
            f"{file} had been edited. The edited file is kept as {to}."
            for file, to in placement.edited.items()
        ),
        *(
            f"{file} is now an input or another program's file, and is left alone. The outputs are {name}.*."
            for file in placement.foreign
        ),
        *(f"{file} had been edited, and is left alone." for file in placement.left_edited),
        *(f"The earlier {file} is kept as {to}." for file, to in placement.set_aside.items()),
    ]
    if placement.surplus:
        files = shorten(", ".join(placement.surplus), 300)
        warnings.append(
            f"These showed tables or figures that the result no longer has, and are removed: {files}."
        )
    changes = {"name": name, "outputs": list(outputs.values()), "warnings": list(dict.fromkeys(warnings))}
    edited = placement.edited | placement.set_aside | {file: file for file in placement.left_edited}
    if kept := [{"path": to, "output": file} for file, to in edited.items()]:
        changes["edited"] = [*line.get("edited", ()), *kept]
    return changes


def _losses(earlier: Entry, line: Entry) -> Iterator[str]:
    """Warnings about earlier outputs that had more pages, or that no longer describe the input."""

    def with_text(entry: Entry) -> set[int]:
        return {page.get("number") for page in entry.get("pages", ()) if page.get("status") != "failed"}

    if earlier.get("sha256") == line["sha256"]:
        if lost := with_text(earlier) - with_text(line):
            pages = plural(len(lost), "page")
            yield f"The outputs lack {pages} that those of job {earlier.get('job')} had."
    elif stale := [output["path"] for output in line["outputs"] if output.get("job") != line["job"]]:
        yield f"The input has changed since these were made: {shorten(', '.join(stale), 300)}."
