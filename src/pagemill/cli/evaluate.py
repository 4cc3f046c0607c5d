"""`pagemill evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pagemill.cli import options as opt
from pagemill.cli.printing import say, show
from pagemill.errors import UsageError
from pagemill.nouns import plural
from pagemill.settings import load_settings

if TYPE_CHECKING:
    from pagemill.evaluation.evaluator import Evaluator
    from pagemill.evaluation_reports import Evaluation

_ROWS_SHOWN = 10


def evaluate(
    out: Annotated[
        Path | None,
        typer.Argument(metavar="OUT", help="Outputs as txt, json, ALTO or PAGE: a folder or a file."),
    ] = None,
    truth: Annotated[
        Path | None, typer.Argument(metavar="TRUTH", help="NAME.gt.txt, ALTO or PAGE, in a tree like OUT's.")
    ] = None,
    job: Annotated[
        str | None, typer.Option("--job", metavar="JOB", help="Take this job's checked pages as the truth.")
    ] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a side-by-side report.")] = None,
    normalise: Annotated[
        bool, typer.Option(help="Forgive forms of quotes, dashes and ligatures, and line-end hyphens.")
    ] = True,
    ignore_case: Annotated[bool, typer.Option("--ignore-case", help="Forgive upper and lower case.")] = False,
    as_json: opt.Json = False,
    home: opt.Home = None,
) -> None:
    """Score what was read against ground truth: CER, WER and word F1."""
    from pagemill.evaluation.evaluator import Evaluator
    from pagemill.evaluation.normalisation import Normalisation
    from pagemill.evaluation.pairing import evaluate_files

    evaluator = Evaluator(Normalisation(normalise, ignore_case))
    if out and truth and job is None:
        evaluate_files(out, truth, evaluator)
    elif job is not None and out is None:
        _evaluate_job(job, home, evaluator)
    else:
        raise UsageError("Give either OUT and TRUTH, or --job JOB.")
    report = evaluator.report()
    for problem in report.problems:
        say(problem)
    if not report.pages:
        unchecked = f"Job {job} has no checked page. Check a sample of its pages in the console first."
        raise UsageError("No page could be scored." if job is None else unchecked)
    if as_json:
        print(report.to_text())
    else:
        _show_report(report)
    if html:
        _write_html(html, report, evaluator)
    raise typer.Exit(1 if report.problems else 0)


def _evaluate_job(job_id: str, home: Path | None, evaluator: "Evaluator") -> None:
    from pagemill.db.database import Store
    from pagemill.evaluation.checked_pages import evaluate_job

    with Store.open(load_settings(home=home)) as store:
        evaluate_job(store, job_id, evaluator)


def _show_report(report: "Evaluation") -> None:
    from pagemill.evaluation.wording import page_name, percent, rates, visible

    show(rates(report))
    sizes = (len(report.pages), "page"), (report.words, "word"), (report.characters, "character")
    show("Truth: " + ", ".join(plural(*size) for size in sizes))
    if report.outputs_without_truth:
        show(f"Not scored, for lack of truth: {plural(report.outputs_without_truth, 'document')}")
    show(f"Normalisation: {report.normalisation}")
    if worst := [page for page in report.pages if page.character_errors][:_ROWS_SHOWN]:
        show("Worst pages, with CER, WER and word F1:")
    for page in worst:
        columns = "".join(f"{percent(rate):>10}" for rate in (page.cer, page.wer, page.word_f1))
        show(f"{columns}  {page_name(page)}")
    if report.confusions:
        show("Commonest confusions:")
    for found in report.confusions[:_ROWS_SHOWN]:
        show(f"{found.count:>10,}  {visible(found.truth)} read as {visible(found.read)}")


def _write_html(target: Path, report: "Evaluation", evaluator: "Evaluator") -> None:
    from pagemill.evaluation.html_report import html_report

    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(html_report(report, evaluator.worst()))
    except OSError as error:
        raise UsageError(f"Cannot write the report {target}: {error.strerror}.") from None
    say(f"Report: {target}")
