"""Draws docs/page.png, the top of the demo's page. It needs Chromium on PATH."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).parents[1] / "docs" / "page.png"
WIDTH = 1000


def main() -> None:
    if not (chromium := shutil.which("chromium")):
        sys.exit("chromium is not on PATH; install it")
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder, "page.html")
        subprocess.run([sys.executable, "-m", "eks_spot", "demo", "--html", file], check=True)
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": WIDTH, "height": 2000})
        page.goto(file.as_uri())
        page.locator("#dollars .point").first.wait_for()
        last = page.locator("section").nth(1).bounding_box()
        assert last
        page.screenshot(path=PICTURE, clip={"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 13})


if __name__ == "__main__":
    main()
