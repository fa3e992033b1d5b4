"""The base of every JSON document, and the field types that they share."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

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


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    @classmethod
    def parse(cls, data: bytes | str | dict, what: str) -> Self:
        """Read JSON or a dict. The error names `what` and the field, never the value."""
        try:
            return cls.model_validate(data) if isinstance(data, dict) else cls.model_validate_json(data)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))
            cause = first["msg"].removeprefix("Value error, ")
            if words := _PATTERNS.get(first.get("ctx", {}).get("pattern", "")):
                cause = f"must be {words}"
            raise InvalidInput(one_line(f"{what}: {field + ': ' if field else ''}{cause}")) from None

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()
