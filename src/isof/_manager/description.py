"""What the OpenAPI description says beyond the routes' own signatures."""

from typing import Any

from .._pool.model import Answer
from .guards import MAX_BODY_BYTES
from .members import CALLS_PER_S

DESCRIPTION = (
    "Leases and administers the devices of one pool. "
    "Send the `token` of an access file as a bearer token, and only to a server whose "
    "certificate has that file's SHA-256 `fingerprint`. An admin may make every call."
)


class Refusal(Answer):
    """`error` is the name of an exception in the `isof` package. `message` is for people."""

    error: str
    message: str


def _described(reasons: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Refusal, "description": why} for status, why in reasons.items()}


REFUSALS_OF_ANY_CALL = _described(
    {
        401: "The token is missing, unknown or revoked; or a node joins with the wrong key.",
        403: "The token's role may not make this call.",
        413: f"The body has no stated length, or more than {MAX_BODY_BYTES} bytes.",
        429: f"The member has made more than {CALLS_PER_S} calls a second.",
    }
)
REFUSALS = REFUSALS_OF_ANY_CALL | _described(
    {
        404: "The caller has no such lease.",
        409: "The pool can't do this: no node fits, the wait timed out, or a node is unknown.",
        422: "An argument is wrong.",
        507: "The manager can't write its state.",
    }
)
