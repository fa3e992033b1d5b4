"""The owner's side of every scheme, in the order in which claims try them."""

from dawn.errors import InvalidInput, one_line
from victim_api.chat.owner import ChatOwner
from victim_api.marks.owner import MarksOwner
from victim_api.owner_scheme import OwnerScheme
from victim_api.registry import Registration
from victim_api.tint.owner import TintOwner

OWNER_SCHEMES: list[OwnerScheme] = [TintOwner(), MarksOwner(), ChatOwner()]


def named(name: str) -> OwnerScheme:
    for scheme in OWNER_SCHEMES:
        if scheme.name == name:
            return scheme
    known = ", ".join(scheme.name for scheme in OWNER_SCHEMES)
    raise InvalidInput(f"there is no scheme named {one_line(name, 40)}: choose from {known}")


def table_version(version: Registration) -> int | None:
    """The version for which this one's table was drawn. None if it has no tint."""
    return next(filter(None, (scheme.first_version(version) for scheme in OWNER_SCHEMES)), None)
