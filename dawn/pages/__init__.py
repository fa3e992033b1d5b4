"""The frame of every page. Each value is escaped, so a party's text stays text."""

import time

import jinja2

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'"
HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


def utc(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."


def templates(package: str) -> jinja2.Environment:
    """Those in the package's folder `templates`, which may extend base.html."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("dawn", "pages")])
    found = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    found.filters |= {"utc": utc, "sentence": sentence, "grouped": "{:,}".format}
    found.globals |= {"policy": POLICY, "site": None}
    return found
