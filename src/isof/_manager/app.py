"""Puts the manager's web application together."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.responses import JSONResponse

from .._pool.manager import Manager
from .._pool.model import Answer
from . import api, dashboard, metrics
from .description import DESCRIPTION, REFUSALS, REFUSALS_OF_ANY_CALL
from .guards import Gate, explain_errors
from .headers import BrowserRules
from .members import Members


class Health(Answer):
    ok: bool


def create_app(manager: Manager, members: Members) -> FastAPI:
    app = FastAPI(
        title="ISOF pool",
        version=version("isof"),
        description=DESCRIPTION,
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's documentation pages load their scripts from outside.
        docs_url=None,
        redoc_url=None,
        # Otherwise the environment can have requests, with their tokens and keys, handed to
        # OpenTelemetry. Releases of FastAPI that have no telemetry ignore this argument.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    explain_errors(app)
    app.include_router(api.for_users(manager, members), tags=["users"], responses=REFUSALS)
    app.include_router(api.for_nodes(manager), tags=["nodes"], responses=REFUSALS)
    app.include_router(api.for_admins(manager, members), tags=["admins"], responses=REFUSALS)
    app.include_router(metrics.router(manager), tags=["monitoring"], responses=REFUSALS_OF_ANY_CALL)
    files = dashboard.files()
    app.include_router(dashboard.router(files))

    @app.get("/healthz", tags=["monitoring"], responses={s: {"model": Health} for s in (200, 503)})
    def health() -> JSONResponse:
        """Needs no token. Status 503 means that the latest write of the state failed."""
        with manager.core.changing():
            is_well = manager.core.store.problem is None
        return JSONResponse({"ok": is_well}, 200 if is_well else 503)

    app.add_middleware(Gate, members=members, open_paths={"/healthz", "/openapi.json", *files})
    app.add_middleware(BrowserRules)
    return app
