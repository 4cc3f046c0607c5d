"""PDF/A-2b. A file is delivered only if a validator approves the bytes that were written."""

import json
import logging
import shutil
import subprocess
from collections.abc import Sequence
from typing import BinaryIO

import pikepdf
from pikepdf import Name, pdfa

from pagemill.documents.jp2 import is_archival_jp2
from pagemill.errors import DocumentError
from pagemill.export.formats import Create
from pagemill.export.formats.context import ExportContext

_REASONS = 3
_VERAPDF_SECONDS = 100
_OPEN_ACTION_UNCHECKED = "/OpenAction is not supported"
_JPEG_2000_UNCHECKED = "JPEG 2000 images are not supported"


def save_archival(pdf: pikepdf.Pdf, context: ExportContext, create: Create) -> None:
    if pdf.is_encrypted:
        raise _impossible("the original is encrypted, which PDF/A forbids")
    # An intent that the original brings says how its colours are meant.
    has_intent = any(
        isinstance(intent, pikepdf.Dictionary) and intent.get("/S") == Name.GTS_PDFA1
        for intent in pdf.Root.get("/OutputIntents", ())
    )
    # OpenOffice's checksum of the original, which is stale now.
    if "/DocChecksum" in pdf.trailer:
        del pdf.trailer["/DocChecksum"]
    # It remarks on the dates in every font that it opens.
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    changes = pdfa.prepare(pdf, "2b", output_intent=None if has_intent else "sRGB")
    if changes.annotations_removed:
        raise _impossible("it has hidden annotations or form fields, which PDF/A forbids")
    options = pdfa.resolve_save_kwargs("2b", progress=lambda percent: context.progress())
    file = create("")
    pdf.save(file, **options)
    file.flush()
    file.seek(0)
    report = pdfa.validate_written(file, "2b")
    if findings := report.violations:
        raise _impossible(_listed(findings))
    if unchecked := _still_unchecked(pdf, report.unsupported):
        _ask_verapdf(file, _listed(unchecked), context)
    for level, sentence in changes.messages():
        if level != "debug":
            context.warn(f"For PDF/A: {sentence}.")


def _listed(findings: Sequence[pdfa.Finding]) -> str:
    reasons = list(dict.fromkeys(f"{finding.message} ({finding.rule})" for finding in findings))
    return "; ".join(reasons[:_REASONS]) + "; and more" * (len(reasons) > _REASONS)


def _still_unchecked(pdf: pikepdf.Pdf, findings: Sequence[pdfa.Finding]) -> list[pdfa.Finding]:
    """Settle two things that scanners often write and that the validator leaves out."""
    settled = set()
    if any(f.message == _JPEG_2000_UNCHECKED for f in findings) and all(map(_is_sound_jpx, pdf.objects)):
        settled.add(_JPEG_2000_UNCHECKED)
    # An array is no action, but the place at which the document opens.
    if isinstance(pdf.Root.get("/OpenAction"), pikepdf.Array):
        settled.add(_OPEN_ACTION_UNCHECKED)
    return [finding for finding in findings if finding.message not in settled]


def _ask_verapdf(file: BinaryIO, unchecked: str, context: ExportContext) -> None:
    if not (program := shutil.which("verapdf")):
        raise DocumentError(
            "pdfa_unconfirmed",
            f"The built-in check cannot confirm that this file would be PDF/A: {unchecked}. "
            "Put veraPDF on PATH and export again, or use the format pdf for this file.",
        )
    command = [program, "--flavour", "2b", "--format", "json", "--nonpdfext", file.name]
    context.progress()
    try:
        answer = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, timeout=_VERAPDF_SECONDS
        )
        (result,) = json.loads(answer.stdout)["report"]["jobs"][0]["validationResult"]
        if result["compliant"]:
            return
        rules = result["details"]["ruleSummaries"][:_REASONS]
        broken = "; ".join(f"{rule['description']} ({rule['clause']})" for rule in rules)
    except (OSError, subprocess.TimeoutExpired, ValueError, LookupError) as error:
        raise DocumentError(
            "pdfa_unconfirmed",
            f"{program} gave no verdict ({type(error).__name__}). Check that it runs, or use the format pdf.",
        ) from None
    raise _impossible(f"veraPDF finds these rules broken: {broken}")


def _is_sound_jpx(item: object) -> bool:
    """True for whatever is not JPEG 2000."""
    if not isinstance(item, pikepdf.Stream):
        return True
    filters = item.get("/Filter")
    if Name.JPXDecode not in (filters.as_list() if isinstance(filters, pikepdf.Array) else [filters]):
        return True
    return is_archival_jp2(item.read_raw_bytes())


def _impossible(reason: str) -> DocumentError:
    return DocumentError(
        "pdfa_impossible",
        f"No PDF/A can be made without changing the content: {reason}. Use the format pdf for this file.",
    )
