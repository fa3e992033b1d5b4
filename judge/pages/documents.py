"""Render the judge's pages."""

import base64
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from dawn import pages
from dawn.messages import Message
from judge.pages import wording
from judge.pages.chart import Chart
from judge.pages.record import File, Record

_templates = pages.templates("judge.pages")


class Made(Message):
    """How a page was made. It travels in the page, so that a saved copy can be made again and compared."""

    edition: str
    record: Record
    live: bool


@cache
def edition() -> str:
    """It changes whenever the wording or the layout may have."""
    shared = Path(pages.__file__).parent
    sources = [
        *Path(__file__).parent.rglob("*"),
        *shared.iterdir(),
        *shared.parent.glob("schemes/*/scheme.py"),
    ]
    kept = sorted(
        path for path in [*sources, shared.parent / "verdict.py"] if path.suffix in (".py", ".html", ".css")
    )
    return sha256(b"".join(map(Path.read_bytes, kept))).hexdigest()[:16]


def render(name: str, site: str | None = None, **values: Any) -> str:
    """`site` is the judge's URL. A page without one is a saved file, and has no navigation."""
    return _templates.get_template(f"{name}.html").render(site=site, **values)


def page_of(file: File, live: bool, template: str = "verdict", caveat: str = "", **more: Any) -> str:
    found, made = file.verdict, Made(edition=edition(), record=file.record, live=live)
    return render(
        template,
        file.judge.url if live else None,
        verdict=found,
        file=file,
        caveat=caveat,
        says=wording.Account(file),
        words=wording,
        chart=Chart(found.curve, found.threshold) if found.curve else None,
        signed=base64.b64encode(file.envelope.to_bytes()).decode(),
        made=base64.b64encode(made.to_bytes()).decode(),
        **more,
    )
