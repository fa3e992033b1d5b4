"""The bases of every JSON document, and the field types that they share.

A request, or a file that a user writes, is strict: a field that its reader does not know is a mistake.
What the judge says is read by parties of later releases too, so they skip what they do not know, unless the
judge lists it as critical.
"""

from typing import Annotated, ClassVar, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    StringConstraints,
    ValidationError,
    field_validator,
)

from dawn.errors import InvalidInput, one_line

_PATTERNS: dict[str, str] = {}  # in words, for error messages


def matching(pattern: str, words: str) -> StringConstraints:
    _PATTERNS[pattern] = words
    return StringConstraints(pattern=pattern)


Hex16 = Annotated[str, matching(r"^[0-9a-f]{32}$", "32 lower-case hexadecimal digits")]
Hex32 = Annotated[str, matching(r"^[0-9a-f]{64}$", "64 lower-case hexadecimal digits")]
Hex64 = Annotated[str, matching(r"^[0-9a-f]{128}$", "128 lower-case hexadecimal digits")]
Address = Annotated[str, matching(r"^0x[0-9a-fA-F]{40}$", "0x and 40 hexadecimal digits")]
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$"
Name = Annotated[str, matching(NAME_PATTERN, "an ASCII letter or digit, then up to 127 more or any of _ . -")]

ModelName = Annotated[
    str,
    matching(
        r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}(/[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}){0,3}$",
        "a name such as digits or org/name, of ASCII letters, digits and _ . : -",
    ),
]


def refusal(error: ValidationError, what: str) -> InvalidInput:
    """It names `what` and the field, never the value."""
    first = error.errors()[0]
    field, cause = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
    if words := _PATTERNS.get(first.get("ctx", {}).get("pattern", "")):
        cause = f"must be {words}"
    return InvalidInput(one_line(f"{what}: {field + ': ' if field else ''}{cause}"))


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)

    @classmethod
    def parse(cls, data: bytes | str | dict, what: str) -> Self:
        """Read JSON or a dict."""
        try:
            return cls.model_validate(data) if isinstance(data, dict) else cls.model_validate_json(data)
        except ValidationError as error:
            raise refusal(error, what) from None

    def to_bytes(self) -> bytes:
        """Without unset fields, so that a reader never meets a newer field that is not in use."""
        return self.model_dump_json(exclude_none=True).encode()


class Tolerant(Message):
    """A part of a reply."""

    model_config = ConfigDict(extra="ignore")


class Reply(Tolerant):
    # The fields that a reader must understand. An addition inside one is named as "field.addition".
    critical: list[str] | None = None
    known_additions: ClassVar[frozenset[str]] = frozenset()

    @field_validator("critical")
    @classmethod
    def _understood(cls, names: list[str] | None) -> list[str] | None:
        if unknown := [name for name in names or () if name not in {*cls.model_fields, *cls.known_additions}]:
            raise ValueError(
                f"this release does not understand {one_line(unknown[0], 60)}: upgrade dawn-judge"
            )
        return names
