"""Headless Chromium for the tests of pages, driven by Playwright.

It uses the Chromium or Chrome that is installed, or the program that TOKENRY_BROWSER names.
`python -m tests.support.browser` installs Debian's if there is none and it runs as root, as in a
container.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

_PROGRAMS = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
]
_MISSING = "The tests of pages need Chromium or Chrome. Install one, or set TOKENRY_BROWSER to it."


def installed() -> str | None:
    return os.environ.get("TOKENRY_BROWSER") or next(
        filter(None, map(shutil.which, _PROGRAMS)), None
    )


@contextmanager
def chromium() -> Iterator:
    """A browser. Share one among a module's tests: starting it takes a second."""
    from playwright.sync_api import sync_playwright

    if (program := installed()) is None:
        raise LookupError(_MISSING)
    # No name resolves, so neither a page nor the browser itself can reach beyond this machine.
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visit(browser, url: str, *, width=1280, height=800, dark=False, scale=1) -> Iterator:
    """The page at `url`, which must log no error, open no dialog and ask no other site for
    anything. An error that a test provokes can be taken out of `page.problems`."""
    context = browser.new_context(
        viewport={"width": width, "height": height},
        color_scheme="dark" if dark else "light",
        device_scale_factor=scale,
    )
    page = context.new_page()
    problems = page.problems = []
    own = ("data:", "blob:", url if url.startswith("file:") else "/".join(url.split("/")[:3]) + "/")

    def on_dialog(dialog):
        problems.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    page.on("dialog", on_dialog)
    page.on("pageerror", lambda error: problems.append(f"exception: {error}"))
    page.on("console", lambda line: line.type == "error" and problems.append(line.text))
    page.on("request", lambda sent: sent.url.startswith(own) or problems.append(sent.url))
    try:
        page.goto(url)
        yield page
    finally:
        context.close()
    assert not problems, problems


def _install() -> None:
    if not (shutil.which("apt-get") and os.geteuid() == 0):
        raise SystemExit(_MISSING)
    quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    packages = ["--no-install-recommends", "chromium", "fonts-dejavu-core"]
    for step in (["update"], ["install", "-y", *packages]):
        subprocess.run(["apt-get", "-qq", *step], check=True, env=quiet)


if __name__ == "__main__" and installed() is None:
    _install()
