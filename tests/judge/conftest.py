import pytest
from playwright.sync_api import sync_playwright

from tests import tools

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=tools.chromium(), args=_QUIET)


@pytest.fixture
def page(browser):
    """Fails a test in which a script runs, or anything is fetched from elsewhere."""
    # Without the content policy, so that the escaping has to hold alone.
    opened, seen = browser.new_page(bypass_csp=True), []
    opened.on("dialog", lambda dialog: (seen.append("dialog"), dialog.dismiss()))
    opened.on(
        "request",
        lambda each: each.is_navigation_request() or each.url.startswith("data:") or seen.append(each.url),
    )
    yield opened
    opened.close()
    assert not seen
