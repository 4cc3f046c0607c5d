"""Pairing truth files with outputs, page by page. Each truth file is scored or named among the problems."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pagemill.errors import UsageError
from pagemill.evaluation.evaluator import Evaluator
from pagemill.evaluation.outputs import Outputs
from pagemill.evaluation.text_files import OUTPUT_SUFFIXES, TRUTH_SUFFIXES, TextFile, single_file, tree_files
from pagemill.evaluation.volume_pages import volume_pages
from pagemill.transcriptions import TranscriptionError

# A truth file, and the page that its name gives.
_Truth = tuple[TextFile, int | None]


def evaluate_files(out: Path, truth: Path, evaluator: Evaluator) -> None:
    """Each of `out` and `truth` is a folder or a file."""
    for given in (out, truth):
        if not given.exists():
            raise UsageError(f"There is no file or folder {given}.")
    truth_files = _truth_files(out, truth, evaluator.problems)
    outputs = Outputs(_output_files(out, truth, truth_files, evaluator.problems), volume_pages(out))
    is_single_pair = not out.is_dir() and not truth.is_dir()
    by_document: dict[str, list[_Truth]] = defaultdict(list)
    # Beside .gt.txt files, other text files are notes or some program's outputs.
    doubtful_suffix = ".txt" if any(file.suffix == ".gt.txt" for file in truth_files) else None
    for file in sorted(truth_files, key=lambda file: file.suffix == doubtful_suffix):
        found = outputs.find(file.key)
        if file.suffix == doubtful_suffix:
            if found and found[0] not in by_document:
                evaluator.problems.append(
                    f"{file.path} is not scored. If it is truth, end its name in .gt.txt."
                )
            continue
        if found is None and is_single_pair:
            found = next(iter(outputs.names)), None
        if found:
            by_document[found[0]].append((file, found[1]))
        else:
            _score_document(evaluator, file.name, {}, [(file, None)])
    for key, truths in by_document.items():
        _score_document(evaluator, outputs.names[key], outputs.pages(key, evaluator.problems), truths)
    evaluator.outputs_without_truth = len(outputs.names) - len(by_document)


def _truth_files(out: Path, truth: Path, problems: list[str]) -> list[TextFile]:
    if not truth.is_dir():
        return [single_file(truth, TRUTH_SUFFIXES)]
    files = [file for file in tree_files(truth, TRUTH_SUFFIXES, out, problems) if file.path != out]
    if truth.samefile(out):
        files = [file for file in files if file.is_marked_as_truth or file.suffix == ".xml"]
    if not files:
        raise UsageError(f"{truth} holds no truth. Give it NAME.gt.txt, ALTO or PAGE for each output NAME.")
    return files


def _output_files(out: Path, truth: Path, truth_files: list[TextFile], problems: list[str]) -> list[TextFile]:
    if not out.is_dir():
        return [single_file(out, OUTPUT_SUFFIXES)]
    taken = {file.path.resolve() for file in truth_files}
    files = tree_files(out, OUTPUT_SUFFIXES, truth, problems)
    files = [
        file for file in files if not file.key.endswith((".gt", ".mets")) and file.path.resolve() not in taken
    ]
    if not files:
        raise UsageError(f"{out} holds no txt, json, ALTO or PAGE outputs. They come before the truth.")
    return files


def _score_document(evaluator: Evaluator, name: str, read: dict[int, str], truths: list[_Truth]) -> None:
    scored: dict[int | None, Path] = {}
    for file, named_page in truths:
        try:
            pages = dict(_true_pages(file, named_page, read))
        except TranscriptionError as error:
            evaluator.problems.append(str(error))
            continue
        overlaps = (path for page, path in scored.items() if page in pages or None in (page, *pages))
        if earlier := next(overlaps, None):
            evaluator.problems.append(f"{file.path} is not scored, as {earlier} is of the same pages.")
            continue
        texts: dict[int | None, str] = {None: "\n".join(read.values())} if read else {}
        texts.update(read.items())
        for number, text in pages.items():
            scored[number] = file.path
            evaluator.add(name, number, texts.get(number), text)
        if missing := [str(number) for number in pages if number not in texts]:
            which = f" for page {', '.join(missing)}" if read else ""
            evaluator.problems.append(f"{file.path} has no output{which}, which counts as empty.")


def _true_pages(
    file: TextFile, named_page: int | None, read: dict[int, str]
) -> Iterator[tuple[int | None, str]]:
    """By the numbers of the output's pages. None stands for all of them together."""
    pages = file.pages()
    is_plain = file.suffix.endswith(".txt")
    if not is_plain and not any(pages.values()):
        raise TranscriptionError(f"{file.path} is not scored, as it holds no text.")
    last = max(pages)
    # Many programs end the last page with a form feed too.
    if is_plain and last > 1 and not pages[last] and (named_page is not None or last != len(read)):
        del pages[last]
    if named_page is not None:
        yield named_page, "\n".join(pages.values())
    elif len(pages) == len(read) and not set(pages) <= set(read):
        yield from zip(read, pages.values(), strict=True)
    elif is_plain and len(pages) == 1 and len(read) > 1:
        yield None, pages[1]
    else:
        yield from pages.items()
