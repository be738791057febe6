"""Headless Chromium that can reach nothing but loopback."""

import shutil
import subprocess
from contextlib import contextmanager

from harness import needs
from harness.waiting import PATIENCE_S
from playwright.sync_api import expect, sync_playwright

_PROGRAMS = ["chromium", "google-chrome", "chromium-browser"]
_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
]


def _find_program():
    for program in filter(None, map(shutil.which, _PROGRAMS)):
        # Ubuntu's may be a stub that only asks for the snap.
        if subprocess.run([program, "--version"], capture_output=True).returncode == 0:
            return program
    return needs.lacking("needs Chromium or Chrome")


@contextmanager
def chromium():
    program = _find_program()
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS)


def sign_in(page, served, access_file):
    page.goto(f"https://{served.address}/")
    page.get_by_label("Choose your access file").set_input_files(access_file)
    expect(page.get_by_role("status")).to_contain_text("Live")
