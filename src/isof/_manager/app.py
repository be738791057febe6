"""Puts the manager's web application together."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.responses import JSONResponse

from .._pool.manager import Manager
from . import api
from .guards import Gate, explain_errors
from .members import Members


def create_app(manager: Manager, members: Members) -> FastAPI:
    # FastAPI's documentation pages load their scripts from outside.
    app = FastAPI(title="ISOF pool", version=version("isof"), docs_url=None, redoc_url=None)
    explain_errors(app)
    app.include_router(api.for_users(manager, members))
    app.include_router(api.for_nodes(manager))
    app.include_router(api.for_admins(manager, members))

    @app.get("/healthz")
    def health() -> JSONResponse:
        """Needs no token. Status 503 means that the latest write of the state failed."""
        with manager.core.changing():
            is_well = manager.core.store.problem is None
        return JSONResponse({"ok": is_well}, 200 if is_well else 503)

    app.add_middleware(Gate, members=members, open_paths={"/healthz", "/openapi.json"})
    return app
