"""The parameters of the judge's routes, and what its OpenAPI document says beyond the routes."""

from typing import Any

from flask_openapi3 import Info
from pydantic import Field
from pydantic.json_schema import models_json_schema

from dawn import protocol
from dawn.messages import Hex16, Hex32, Message, Tolerant
from dawn.verdict import Verdict


class Fresh(Tolerant):
    nonce: Hex16 = Field(description="Random, so that the answer is fresh.")


class OfModel(Tolerant):
    model: Hex32 = Field(description="The commitment of the caller's model, as it stands on the board.")


class OfCase(Tolerant):
    case: Hex16 = Field(description="A random id, chosen by whoever files the case.")


class OfRetest(OfCase):
    retest: Hex16 = Field(description="A random id for the retest, which is a case of its own.")


class OfPayment(Tolerant):
    transaction: Hex32 = Field(description="The hash of a transfer to the judge's address, without 0x.")


class Filed(OfModel):
    contests: Hex16 | None = Field(default=None, description="The case whose verdict is contested.")


class FromPosition(Tolerant):
    start: int = Field(default=0, ge=0, lt=10**15, description="The first position wanted.")


_PROBLEMS = {
    "400": "The request is malformed, or breaks a rule.",
    "401": "The signature or token is missing or wrong.",
    "402": "The judge's free allowance is used up, and the caller's credit too.",
    "404": "There is no such thing, or it is not the caller's.",
    "413": "The body is past its limit.",
    "429": "Too many; wait for Retry-After seconds.",
    "503": "The database or the chain is not available.",
}
_AUTHORITY = {
    "signature": "ADDRESS.EXPIRES.DIGEST.SIGNATURE: an EIP-712 signature of this one request.",
    "token": "The token whose digest was enrolled.",
}
_REFERENCE = "#/components/schemas/{model}"
# Bodies that are read as signed bytes, and documents that travel inside an envelope.
_UNSEEN = (
    protocol.Enrolment,
    protocol.DrawRequest,
    protocol.Attestation,
    protocol.Notice,
    protocol.Said,
    protocol.Statement,
    Verdict,
)

SIGNATURE, TOKEN = (list[dict[str, list[Any]]]([{name: []}]) for name in _AUTHORITY)
AN_OBJECT = {"content": {"application/json": {"schema": {"type": "object"}}}}
SEALED = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


def _json(kind: type[Message]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": _REFERENCE.format(model=kind.__name__)}}}}


DOCUMENT: dict[str, Any] = {
    "info": Info(title="dawn-judge", version="1"),
    "doc_ui": False,
    "security_schemes": {
        name: {"type": "http", "scheme": "bearer", "description": text} for name, text in _AUTHORITY.items()
    },
    "responses": {code: {"description": text} | _json(protocol.Problem) for code, text in _PROBLEMS.items()},
    "validation_error_status": 400,
    "validation_error_model": protocol.Problem,
}


def takes(kind: type[Message] | None) -> dict[str, Any]:
    """A route's body: this message, or sealed bytes."""
    return {"requestBody": {"required": True} | (_json(kind) if kind else SEALED)}


def completed(document: dict[str, Any]) -> dict[str, Any]:
    unseen = models_json_schema([(kind, "validation") for kind in _UNSEEN], ref_template=_REFERENCE)[1][
        "$defs"
    ]
    components = document["components"]
    return document | {
        "components": components | {"schemas": dict(sorted((components["schemas"] | unseen).items()))}
    }
