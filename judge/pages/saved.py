"""Is this file, or this saved page, what the judge issued?"""

import base64
from contextlib import suppress
from dataclasses import dataclass
from html.parser import HTMLParser

from dawn import verdict
from dawn.envelopes import Envelope
from dawn.errors import InvalidInput
from dawn.protocol import Identity
from dawn.verdict import Altered, NotAVerdict
from judge.pages import documents
from judge.pages.documents import Made
from judge.pages.record import File, Record

_SIGNED = "data:application/json;base64,"
UNCOMPARED = (
    "Only the signed verdict inside this page was checked. The page says that another release "
    "made it, so its "
    "text cannot be compared: rely on what follows, and not on the page."
)


@dataclass(frozen=True)
class Genuine:
    envelope: Envelope
    record: Record | None = None  # a page's own
    caveat: str = ""


class _Page(HTMLParser):
    """What a browser would show of it, whether the judge wrote it out or a browser did."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.parts: list[object] = []
        self.signed = self.made = ""
        self.feed(text)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in reversed(attrs)}  # of twins, a browser takes the first
        if tag == "meta" and ("charset" in given or given.get("http-equiv", "").lower() == "content-type"):
            return
        if given.get("name") == "dawn-made":
            self.made = given.get("content", "")
        if given.get("href", "").startswith(_SIGNED):
            self.signed = given["href"].removeprefix(_SIGNED)
        if given.get("href", "").endswith("?save"):
            given["href"] = "?save"
        self.parts.append((tag, sorted(given.items())))

    def handle_endtag(self, tag: str) -> None:
        if tag not in ("path", "polyline", "circle"):  # which may also close themselves
            self.parts.append(f"/{tag}")

    def handle_data(self, data: str) -> None:
        self.parts += data.split()

    def handle_comment(self, data: str) -> None:
        if ">" in data:  # a browser may end a comment sooner, and show the rest
            self.parts.append(data)

    unknown_decl = handle_comment


def check(text: str, judge: Identity) -> Genuine:
    """Raises Altered or NotAVerdict."""
    if not text.lstrip().startswith("<"):
        return Genuine(verdict.verify_file(text, judge.signing_key))
    try:
        page = _Page(text)
        inner = base64.b64decode(page.signed).decode()
    except (ValueError, AssertionError):  # the second is the parser's, on some malformed markup
        raise Altered("this page is damaged") from None
    if not inner:
        raise NotAVerdict("this page holds no signed verdict")
    envelope = verdict.verify_file(inner, judge.signing_key)
    if not page.made:
        return Genuine(envelope, caveat=UNCOMPARED)
    with suppress(ValueError, InvalidInput):
        made = Made.parse(base64.b64decode(page.made), "")
        if made.edition != documents.edition():
            return Genuine(envelope, caveat=UNCOMPARED)
        if _Page(documents.page_of(File(envelope, judge, made.record), made.live)).parts == page.parts:
            return Genuine(envelope, made.record)
    raise Altered("the page was changed after it was made, and does not match the signed verdict inside it")
