"""Open the page in the machine's own Chromium, for the tests and for its picture: python -m docs.page.browser"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

from docs.source import ROOT

NAMES = ["google-chrome", "chromium", "chromium-browser"]


@contextmanager
def chromium() -> Iterator[Browser]:
    names = [os.environ["CHROMIUM"]] if os.environ.get("CHROMIUM") else NAMES
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        raise FileNotFoundError(
            f"Found no {' or '.join(names)}. Install Chromium or Chrome, or set CHROMIUM to its path."
        )
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as browser:
        yield browser


if __name__ == "__main__":
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 620})
        page.goto((ROOT / "docs/index.html").as_uri())
        page.screenshot(path=ROOT / "docs/figures/page.png")
