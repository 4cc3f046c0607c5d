"""PDF/A-2b. A file is delivered only if pikepdf's validator approves the bytes that were written."""

import pikepdf
from pikepdf import Name, pdfa

from pagemill.errors import DocumentError
from pagemill.export.formats import SUFFIXES, Create, Subject

_REASONS = 3


def save_archival(pdf: pikepdf.Pdf, subject: Subject, create: Create) -> None:
    if pdf.is_encrypted:
        raise _impossible("the original is encrypted, which PDF/A forbids")
    # An intent that the original brings says how its colours are meant.
    has_intent = any(
        isinstance(intent, pikepdf.Dictionary) and intent.get("/S") == Name.GTS_PDFA1
        for intent in pdf.Root.get("/OutputIntents", ())
    )
    changes = pdfa.prepare(pdf, "2b", output_intent=None if has_intent else "sRGB")
    if changes.annotations_removed:
        raise _impossible("it has hidden annotations or form fields, which PDF/A forbids")
    options = pdfa.resolve_save_kwargs("2b", progress=lambda percent: subject.progress())
    file = create(SUFFIXES["pdfa"])
    pdf.save(file, **options)
    file.seek(0)
    report = pdfa.validate_written(file, "2b")
    if not report.passed:
        reasons = list(dict.fromkeys(f"{f.message} ({f.rule})" for f in report.violations or report.findings))
        lead = "" if report.violations else "its conformance cannot be confirmed: "
        raise _impossible(lead + "; ".join(reasons[:_REASONS]) + "; and more" * (len(reasons) > _REASONS))
    for level, sentence in changes.messages():
        if level != "debug":
            subject.warn(f"For PDF/A: {sentence}.")


def _impossible(reason: str) -> DocumentError:
    return DocumentError(
        "pdfa_impossible",
        f"No PDF/A can be made without changing the content: {reason}. Use the format pdf for this file.",
    )
