"""How a page's task ended, as Celery's events tell it to Flower. Delivery does not depend on it."""

from dataclasses import dataclass
from typing import Any, Literal

from pagemill.errors import shorten
from pagemill.logs import one_line

# RETRY: the page is the store's again, which publishes it as a new task. IGNORED: the message was stale.
TaskState = Literal["SUCCESS", "FAILURE", "RETRY", "IGNORED"]
EVENT_TYPES: dict[TaskState, str] = {
    "SUCCESS": "task-succeeded",
    "FAILURE": "task-failed",
    "RETRY": "task-retried",
    "IGNORED": "task-ignored",
}
_LONGEST_CAUSE = 600


@dataclass(slots=True)
class TaskOutcome:
    """`summary` always has the page's id as `page`, and an `outcome`."""

    state: TaskState
    summary: dict[str, Any]

    def __repr__(self) -> str:
        """The task's result. Celery would take a bare dictionary apart to shorten it."""
        return repr(self.summary)

    def event_fields(self) -> dict[str, str]:
        if self.state in ("FAILURE", "RETRY"):
            return {"result": repr(self), "exception": describe(self.summary)}
        return {"result": repr(self)}


def describe(summary: dict[str, Any]) -> str:
    """A task's summary in one line, for people."""
    page = (
        f"Page {summary['number']} of {summary['file']}"
        if "file" in summary
        else f"Page id {summary['page']}"
    )
    ending = shorten(summary.get("cause") or summary["outcome"], _LONGEST_CAUSE)
    notes = [f"job {summary['job']}"] if "job" in summary else []
    if summary.get("cpu_seconds"):
        notes.append(f"{summary['cpu_seconds']:.2f} CPU-seconds")
    return one_line(f"{page}: {ending}" + (f" ({', '.join(notes)})" if notes else ""))
