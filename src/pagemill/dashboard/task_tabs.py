"""Flower's Tasks and Workers tabs, with results that people can read and a note on what is counted."""

import ast
from contextlib import suppress
from typing import Any

from flower.views.tasks import TasksView
from flower.views.workers import WorkersView

from pagemill.broker.task_outcome import describe


def format_task(task: Any) -> Any:
    """Flower calls this with a copy of each task that it shows. Its API keeps the result as it came."""
    task.result = task.result or task.exception
    # An unforeseen exception has no summary.
    with suppress(ValueError, SyntaxError, TypeError, KeyError):
        task.result = describe(ast.literal_eval(task.result))
    return task


class TasksTab(TasksView):  # type: ignore[misc]
    def render(self, template_name: str, **values: Any) -> None:
        super().render("tasks_tab.html", **values)


class WorkersTab(WorkersView):  # type: ignore[misc]
    def render(self, template_name: str, **values: Any) -> None:
        super().render("workers_tab.html", **values)
