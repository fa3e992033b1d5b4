"""Where a prediction API is, and how to speak to it."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, StringConstraints, field_validator, model_validator

from dawn.inference.formats import FORMATS, file
from dawn.inference.formats.wire import WireFormat
from dawn.messages import Message, ModelName, matching

AuthHeader = Literal["Authorization", "X-API-Key", "API-Key"]
TensorName = Annotated[str, matching(r"^[ -~]{1,128}$", "1 to 128 printable ASCII characters")]
Secret = Annotated[str, matching(r"^[ -~]{1,4096}$", "1 to 4,096 printable ASCII characters")]
ApiVersion = Annotated[
    str, matching(r"^(20\d\d-[01]\d-[0-3]\d(-preview)?|preview|v1)$", "a date such as 2024-10-21")
]


class Endpoint(Message):
    """Where a prediction API is, and how to speak to it. A bad field raises pydantic's `ValidationError`.

    Attributes:
        url: Its scheme, host and port, and any prefix of its paths.
        format: Its wire format, as docs/interfaces.md lists them.
        model: The model's name in its routes.
        input: The name of the input tensor, if it cannot be found out.
        output: The name of the output that holds the scores, likewise.
        auth_header: The header that carries `auth`.
        auth: The secret, such as "Bearer abc".
        route: What follows the URL, if it is not the format's usual route. A pasted URL sets it.
        api_version: Azure's `api-version`, for the OpenAI formats.
    """

    model_config = ConfigDict(defer_build=False)  # so that its signature shows its fields

    url: Annotated[str, StringConstraints(max_length=200)]
    format: str = "oip"
    model: ModelName | None = None
    input: TensorName | None = None
    output: TensorName | None = None
    auth_header: AuthHeader = "Authorization"
    auth: Secret | None = Field(default=None, repr=False)
    route: str | None = None
    api_version: ApiVersion | None = None

    @field_validator("url")
    @classmethod
    def _plain(cls, url: str) -> str:
        if re.fullmatch(file.URL, url):
            return url
        parts = urlsplit(url)
        odd = not (url.isascii() and url.isprintable()) or set(url) & set(" ?#@\\;")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or odd:
            raise ValueError("must be http(s)://host[:port][/path], with no user, query or fragment")
        return url.rstrip("/")

    @field_validator("format")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in FORMATS:
            raise ValueError(f"must be one of {', '.join(FORMATS)}")
        return name

    @model_validator(mode="after")
    def _named(self) -> Self:
        if self.model is None and self.wire.needs_model:
            raise ValueError(f'the {self.format} format needs a model name: add model = "..."')
        if (self.format == file.NAME) != bool(re.fullmatch(file.URL, self.url)):
            raise ValueError('a file has no URL: give file = "model.onnx" alone')
        if self.route not in (None, *self.wire.other_routes):
            raise ValueError(f"the {self.format} format has no such route: give the whole URL")
        if self.api_version and not self.format.startswith("openai"):
            raise ValueError("only the OpenAI formats take an api_version")
        return self

    @property
    def wire(self) -> WireFormat:
        return FORMATS[self.format]
