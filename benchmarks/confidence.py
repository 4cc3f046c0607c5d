"""Fit the constants of page confidence, and measure its error on sets that the fit has not seen.

    python -m benchmarks.confidence OUT CORPUS [OUT CORPUS ...]

CORPUS holds SET/NAME.gt.txt, and OUT the SET/NAME.json of `pagemill run CORPUS -o OUT`. A page's word
accuracy is its word F1, which leaves reading order out.
"""

import argparse
import json
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from pagemill.evaluation.metrics import ErrorCounts
from pagemill.evaluation.normalisation import Normalisation
from pagemill.page_confidence import CALIBRATION, Calibration, mean_doubt, word_count
from pagemill.results import Page

COVERAGE = 0.8


@dataclass(frozen=True)
class Sample:
    group: str
    doubt: float
    words: int
    is_foreign: bool
    counts: ErrorCounts

    @property
    def actual(self):
        return self.counts.bag_matches / self.counts.bag_size

    def estimate(self, fit):
        return fit.accuracy(self.doubt, self.words, self.is_foreign * fit.unread_words)

    def weight(self, fit):
        return self.words + self.is_foreign * fit.unread_words


def load(out, corpus, caseless):
    for truth in sorted(corpus.glob("*/*.gt.txt")):
        group = truth.parent.name
        output = out / group / truth.name.replace(".gt.txt", ".json")
        page = Page.from_json(json.loads(output.read_bytes())["pages"][0])
        normalise = Normalisation(ignore_case=group in caseless)
        counts = ErrorCounts.of(normalise(page.text), normalise(truth.read_text("utf-8")))
        if page.confidence is not None:
            yield Sample(
                group, mean_doubt(page), word_count(page), "unsupported_script" in page.flags, counts
            )


def fitted(samples):
    """The least absolute error, so that a few pages that are wrong without doubt do not pull all down."""
    shortfalls = [sample.counts.words - sample.words for sample in samples if sample.is_foreign]
    unread = max(1, round(np.mean(shortfalls))) if shortfalls else CALIBRATION.unread_words
    grid = product(range(5, 41), range(31))
    fits = (Calibration(linear / 10, cubic, unread, 0) for linear, cubic in grid)
    return min(fits, key=lambda fit: sum(abs(sample.estimate(fit) - sample.actual) for sample in samples))


def rank_correlation(a, b):
    """Spearman's, with tied values at their mean rank."""
    ranks = [np.searchsorted(sorted(v), v) + np.searchsorted(sorted(v), v, "right") for v in (a, b)]
    return np.corrcoef(*ranks)[0, 1]


def as_job(members, fit):
    """The estimated and the actual accuracy of pages together."""
    estimate = np.average([s.estimate(fit) for s in members], weights=[s.weight(fit) for s in members])
    return estimate, sum((s.counts for s in members), ErrorCounts()).scores().word_f1 / 100


def report_errors(name, pairs, fit):
    errors = np.array([abs(estimate - actual) for estimate, actual in pairs])
    covered = sum(errors <= [fit.margin(estimate) for estimate, _ in pairs])
    print(
        f"{len(pairs)} {name}: mean error {100 * errors.mean():.1f} points, "
        f"median {100 * np.median(errors):.1f}, {covered} within the margin"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="OUT CORPUS")
    parser.add_argument("--caseless", default="receipts", help="sets whose ground truth ignores case")
    options = parser.parse_args()
    pairs = zip(options.folders[::2], options.folders[1::2], strict=True)
    samples = [sample for pair in pairs for sample in load(*pair, options.caseless.split(","))]
    groups = sorted({sample.group for sample in samples})
    fits = {group: fitted([s for s in samples if s.group != group]) for group in groups}

    held_out = [sample.estimate(fits[sample.group]) for sample in samples]
    sets = {group: as_job([s for s in samples if s.group == group], fit) for group, fit in fits.items()}
    unit = replace(CALIBRATION, spread=1)
    ratios = [abs(estimate - actual) / max(unit.margin(estimate), 1e-9) for estimate, actual in sets.values()]
    best = replace(fitted(samples), spread=round(float(np.quantile(ratios, COVERAGE)), 2))
    print(f"Fitted on all: {best}\nIn use:        {CALIBRATION}")
    print("\nEach set by a fit on the others\nset               estimate  margin  word F1")
    for group, (estimate, actual) in sets.items():
        print(f"{group:17} {100 * estimate:8.1f} {100 * best.margin(estimate):7.1f} {100 * actual:8.1f}")
    report_errors("sets", list(sets.values()), best)
    report_errors("pages", list(zip(held_out, (sample.actual for sample in samples), strict=True)), best)

    in_use = [sample.estimate(CALIBRATION) for sample in samples]
    for name, rates in (
        ("100 - word F1", [1 - sample.actual for sample in samples]),
        ("WER", [sample.counts.scores().wer for sample in samples]),
    ):
        both = (rank_correlation(estimates, rates) for estimates in (in_use, held_out))
        print("Rank correlation with {}: {:.3f} in use, {:.3f} held out".format(name, *both))


if __name__ == "__main__":
    main()
