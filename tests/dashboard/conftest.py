from contextlib import closing

import pytest
from harness.pools import ServedPool

from .browsers import chromium


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with closing(ServedPool(tmp_path_factory.mktemp("pool"))) as pool:
        yield pool


# Playwright keeps an event loop running on the main thread, which other modules mustn't meet.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, served):
    """Fails its test on a script's error, a breach of the policy or a request to elsewhere."""
    faults, urls = [], []
    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert not faults
    assert not [u for u in urls if not u.startswith(f"https://{served.address}/") or "?" in u]
