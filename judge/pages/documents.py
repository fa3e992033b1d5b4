"""Render the judge's pages."""

import base64
from typing import Any

from dawn import pages
from dawn.messages import Tolerant
from judge.pages import evidence, history, wording
from judge.pages.chart import Chart
from judge.pages.record import File, Record

_templates = pages.templates("judge.pages")


class Made(Tolerant):
    """It travels in a page, so that a saved copy keeps the signed contests and statements that it shows."""

    record: Record


def render(name: str, site: str | None = None, **values: Any) -> str:
    """`site` is the judge's URL. A page without one is a saved file, and has no navigation."""
    return _templates.get_template(f"{name}.html").render(site=site, **values)


def page_of(file: File, live: bool, template: str = "verdict", **more: Any) -> str:
    found = file.verdict
    return render(
        template,
        file.judge.url if live else None,
        verdict=found,
        file=file,
        says=wording.Account(file),
        words=wording,
        history=history,
        evidence=evidence,
        chart=Chart(found.curve, found.threshold) if any(count for count, _ in found.curve) else None,
        signed=base64.b64encode(file.envelope.to_bytes()).decode(),
        made=base64.b64encode(Made(record=file.record).to_bytes()).decode(),
        **more,
    )
