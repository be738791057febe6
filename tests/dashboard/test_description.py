"""What the manager serves without a token: its OpenAPI description and the dashboard's files."""

import json
import re

import pytest
from fastapi.openapi.models import OpenAPI

from .web import fetch


@pytest.fixture(scope="module")
def description(served):
    return json.loads(fetch(served, "/openapi.json").text)


def operations(description):
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            yield method.upper(), re.sub(r"{\w+}", "x", path), operation


def test_the_description_is_whole(description):
    OpenAPI.model_validate(description)
    used = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(description)))
    assert used == description["components"]["schemas"].keys()
    assert "HTTPValidationError" not in used  # The manager never sends FastAPI's own kind.
    names = [operation["operationId"] for *_, operation in operations(description)]
    assert len(set(names)) == len(names)


def test_every_call_but_the_health_check_needs_a_token_and_says_so(served, description):
    for method, path, operation in operations(description):
        needs_token = path != "/healthz"
        assert (fetch(served, path, method=method).status == 401) == needs_token, path
        assert ("security" in operation) == ("401" in operation["responses"]) == needs_token, path


def test_refusals_are_as_described(served, description):
    fields, seen = description["components"]["schemas"]["Refusal"]["required"], set()
    for method, path, operation in operations(description):
        for access_file in (served.join_file, served.admin_file):
            answer = fetch(served, path, access_file, method)
            described = operation["responses"][str(answer.status)]
            if answer.status >= 400:
                seen.add(answer.status)
                assert described["content"]["application/json"]["schema"]["$ref"].endswith(
                    "Refusal"
                )
                assert list(json.loads(answer.text)) == fields
    assert seen >= {403, 404, 422}


def test_the_page_comes_with_a_strict_policy(served):
    answer = fetch(served, "/")
    rules = dict(
        rule.split(" ", 1) for rule in answer.headers["Content-Security-Policy"].split("; ")
    )
    assert answer.status == 200
    assert rules["default-src"] == rules["frame-ancestors"] == "'none'"
    assert set(rules.values()) <= {"'none'", "'self'", "'script'"}
    assert answer.headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize("path", ["/static/../app.py", "/static/", "/docs", "/redoc"])
def test_nothing_else_is_served(served, path):
    assert fetch(served, path).status == 401
    assert fetch(served, path, served.admin_file).status == 404
