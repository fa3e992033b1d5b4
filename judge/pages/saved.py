"""Find the signed verdict in a file or a saved page, and check that alone."""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass

from dawn import verdict
from dawn.envelopes import Envelope
from dawn.errors import InvalidInput
from dawn.protocol import Identity
from dawn.verdict import Altered, NotAVerdict
from judge.pages.documents import Made
from judge.pages.record import Record

UNCHECKED = (
    "Only the signed verdict inside the page was checked. The page around it was not, and anyone can edit "
    "a page. Rely on what follows, which is drawn afresh from the signed part."
)
_SIGNED = re.compile(r"data:application/json;base64,([A-Za-z0-9+/=]*)")
_MADE = re.compile(r'name="dawn-made" content="([A-Za-z0-9+/=]*)"')


@dataclass(frozen=True)
class Genuine:
    envelope: Envelope
    is_in_a_page: bool = False
    record: Record | None = None  # a page's own, of which only the signed parts may be believed

    @property
    def subject(self) -> str:
        """What has been found genuine, as the start of a heading."""
        return "The verdict inside this page is genuine" if self.is_in_a_page else "Genuine"

    @property
    def caveat(self) -> str:
        return UNCHECKED if self.is_in_a_page else ""


def check(content: bytes, judge: Identity) -> Genuine:
    """Raises Altered, AnotherJudges or NotAVerdict."""
    if content.lstrip().startswith(b"%PDF"):
        raise NotAVerdict("a PDF cannot be checked: ask its sender for the saved page, or the signed file")
    if not (text := content.decode("utf-8-sig", "replace")).lstrip().startswith("<"):
        return Genuine(verdict.verify_file(text, judge.signing_key))
    if not (signed := set(_SIGNED.findall(text))):
        raise NotAVerdict("this page holds no signed verdict")
    try:
        (inner,) = (base64.b64decode(own).decode() for own in signed)
    except ValueError:
        raise Altered("the signed verdict in this page is damaged, or it holds more than one") from None
    envelope, record = verdict.verify_file(inner, judge.signing_key), None
    if made := _MADE.search(text):
        with suppress(ValueError, InvalidInput):
            record = Made.parse(base64.b64decode(made[1]), "").record
    return Genuine(envelope, True, record)
