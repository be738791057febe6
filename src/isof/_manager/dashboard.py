"""Serves the dashboard's files. They hold nothing of a pool, so they need no token."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

# The host's own table of types differs between systems, and browsers insist on these.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class File(NamedTuple):
    content: bytes
    media_type: str


def files() -> dict[str, File]:
    """By URL path. They are read once, so that no request's path reaches the file system."""
    found = {
        f"/static/{path.name}": File(path.read_bytes(), _MEDIA_TYPES[path.suffix])
        for path in Path(__file__).with_name("static").iterdir()
        if path.suffix in _MEDIA_TYPES
    }
    found["/"] = found.pop("/static/index.html")
    return found


def router(served: Mapping[str, File]) -> APIRouter:
    async def send_file(request: Request) -> Response:
        file = served[request.scope["path"]]
        return Response(file.content, media_type=file.media_type)

    routes = APIRouter(include_in_schema=False)
    for path in served:
        routes.add_api_route(path, send_file, methods=["GET", "HEAD"])
    return routes
