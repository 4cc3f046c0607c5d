"""The history as bars, for a template to draw."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pagemill.dashboard import words
from pagemill.db import history
from pagemill.db.database import Store
from pagemill.db.history import Work

# Minutes a bar, and bars. None is finer than the history is kept at that age.
PERIODS = {"hour": (1, 60), "day": (15, 96), "week": (120, 84)}


@dataclass(frozen=True)
class Bar:
    """`height` is a share of the chart's."""

    position: int
    start: float
    height: float
    label: str


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    summary: str
    top: str
    bars: list[Bar]


@dataclass(frozen=True)
class Period:
    name: str
    start: float
    end: float
    slots: int
    work: Work
    failures: int
    charts: list[Chart]


def period(store: Store, name: str, now: float) -> Period:
    step, slots = PERIODS[name]
    first = (int(now // 60) // step - slots + 1) * step
    work, failures = history.work_by_step(store, first, step), history.failures_by_step(store, first, step)
    total = Work.total(work.values())
    starts = [60.0 * (first + slot * step) for slot in range(slots)]
    lengths = [60.0 * step] * slots
    lengths[-1] = max(now - starts[-1], 5)
    parts = [work.get(slot, Work()) for slot in range(slots)]

    def chart(
        key: str, title: str, summary: str, values: Sequence[float], say: Callable[[int, float], str]
    ) -> Chart:
        top = _round_up(max(values))
        bars = [Bar(n, starts[n], value / top, say(n, value)) for n, value in enumerate(values) if value]
        return Chart(key, title, summary, f"{top:,g}", bars)

    charts = [
        chart(
            "rate",
            "Pages/s",
            words.count(total.pages_worked, "page"),
            [part.pages_worked / length for part, length in zip(parts, lengths, strict=True)],
            lambda n, value: (
                f"{words.count(parts[n].pages_worked, 'page')} in {words.duration(lengths[n])}, "
                f"{words.number(value)} pages/s"
            ),
        ),
        chart(
            "cpu",
            "CPU-seconds per page",
            f"mean {words.number(total.cpu_per_page)}",
            [part.cpu_per_page or 0 for part in parts],
            lambda _, value: f"{words.number(value)} s",
        ),
        chart(
            "failures",
            "Device failures",
            words.count(sum(failures.values()), "failure"),
            [failures.get(slot, 0) for slot in range(slots)],
            lambda _, value: words.count(value, "failure"),
        ),
    ]
    return Period(name, starts[0], starts[-1] + 60 * step, slots, total, sum(failures.values()), charts)


def _round_up(value: float) -> float:
    if value <= 0:
        return 1
    unit = 10.0 ** math.floor(math.log10(value))
    return next(factor * unit for factor in (1, 2, 3, 4, 5, 6, 8, 10) if factor * unit >= value * 0.999999)
