"""Put the API together. `python -m pagemill.api.app` prints its OpenAPI description."""

import json
from typing import Any, Literal

from fastapi import FastAPI, Response
from pydantic.json_schema import models_json_schema

from pagemill.api import console, corrections, documents, jobs, problems, recognisers, review, submission
from pagemill.api.dependencies import Dependencies, Deps, has_keys, reply
from pagemill.api.guard import Guard
from pagemill.errors import StoreUnavailableError
from pagemill.recogniser_reports import TrainingRequest
from pagemill.reports import Event, Report
from pagemill.request import JobRequest


class Health(Report):
    status: Literal["ok"] = "ok"


async def health() -> Response:
    """The process answers. Needs no key."""
    return reply(Health())


def readiness(deps: Deps) -> Response:
    """Jobs can be accepted, which takes the store but neither broker nor workers. Needs no key."""
    try:
        deps.store.now()
    except StoreUnavailableError:
        return problems.problem(503, "The store is not available.")
    return problems.problem(503, "The server is stopping.") if deps.stop.is_set() else reply(Health())


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With the shapes that no route declares, since their routes read and write them by hand."""
        description = super().openapi()
        shapes = JobRequest, jobs.Retry, problems.Problem, Event, *corrections.BODIES, TrainingRequest
        _, extra = models_json_schema(
            [(shape, "validation") for shape in shapes], ref_template="#/components/schemas/{model}"
        )
        components = description["components"]
        components["schemas"] = dict(sorted((extra["$defs"] | components["schemas"]).items()))
        return description


def _routes() -> FastAPI:
    app = _Api(
        title="pagemill",
        version="1",
        summary="Hand over scanned pages, and fetch their text.",
        # The interactive pages load their scripts from another site.
        docs_url=None,
        redoc_url=None,
        responses=problems.documented(401, 403, 422, 503),
        generate_unique_id_function=lambda route: route.name,
    )
    for router in (submission.router, jobs.router, documents.router, corrections.router, review.router):
        app.include_router(router)
    app.include_router(recognisers.router)
    app.get("/healthz", response_model=Health, tags=["health"])(health)
    app.get("/readyz", response_model=Health, tags=["health"])(readiness)
    problems.install(app)
    console.install(app)
    return app


def create_app(deps: Dependencies) -> FastAPI:
    app = _routes()
    app.state.deps = deps
    app.add_middleware(Guard, keyless=not has_keys(deps.settings))
    return app


def describe() -> str:
    return json.dumps(_routes().openapi(), indent=1) + "\n"


if __name__ == "__main__":
    print(describe(), end="")
