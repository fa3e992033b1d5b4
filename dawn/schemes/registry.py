"""Every scheme, in the order in which a gateway applies them."""

from dawn import filings
from dawn.errors import InvalidInput, one_line
from dawn.filings import Claim
from dawn.schemes.chat.scheme import Chat
from dawn.schemes.marks.scheme import Marks
from dawn.schemes.scheme import Scheme
from dawn.schemes.tint.scheme import Tint

SCHEMES: list[Scheme] = [Tint(), Marks(), Chat()]


def named(name: str | None) -> Scheme:
    for scheme in SCHEMES:
        if scheme.name == (name or filings.FIRST_SCHEME):
            return scheme
    raise InvalidInput(f"this judge does not know the scheme {one_line(name, 40)}")


def read_claim(document: bytes) -> Claim:
    return named(filings.scheme_of(document)).claim_type.parse(document, "the filing")
