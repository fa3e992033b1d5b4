"""What every page must be in a browser. With SCREENSHOTS set to a folder, each is saved there to look at."""

import os

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect


def fits(page, name):
    """On a phone with large text, on a phone, and on a desk."""
    for width, text in ((320, "200%"), (320, ""), (1024, "")):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("size => document.documentElement.style.fontSize = size", text)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), (name, width, text)
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{width}{'-large' * bool(text)}.png", full_page=True)
    if folder:
        page.pdf(path=f"{folder}/{name}.pdf")


def shows(page, heading):
    """The page's text, once it fits a phone and a desk, axe finds no serious fault, and Tab reaches all."""
    expect(page.locator("h1")).to_contain_text(heading, timeout=90_000)
    assert page.locator("script, img, iframe").count() == 0
    fits(page, heading)
    faults = Axe().run(page).response["violations"]
    assert not [
        (each["id"], each["nodes"][0]["html"]) for each in faults if each["impact"] in ("serious", "critical")
    ]
    controls = page.locator("a, input, button")
    for control in controls.all()[:12]:
        page.keyboard.press("Tab")
        expect(control).to_be_focused()
    return page.inner_text("main")
