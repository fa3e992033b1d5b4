"""The judge's REST API, version 1. Its OpenAPI document is made from these routes."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from typing import IO, Any, NoReturn

from flask import Flask, Response, request
from flask_openapi3 import OpenAPI
from pydantic import ValidationError

from dawn import envelopes, limits, messages, protocol, verdict
from dawn.errors import InvalidInput, NotFound, TooLarge, Unauthorized, Unavailable
from dawn.messages import Message
from dawn.service import server
from judge import api_terms as terms
from judge import responses
from judge.api_terms import SIGNATURE, TOKEN
from judge.budget import REGISTRATION_GAS
from judge.checkpoints import LostDraws
from judge.docket import PART_BYTES
from judge.pages import site
from judge.parts import Parts
from ledger import accounts, payments


def create_app(parts: Parts, on_filing: Callable[[], None]) -> Flask:
    app = OpenAPI(__name__, static_folder=None, validation_error_callback=_refuse, **terms.DOCUMENT)
    app.config["MAX_CONTENT_LENGTH"] = limits.MESSAGE_BYTES
    app.register_error_handler(Exception, partial(site.error_response, parts))
    app.after_request(partial(server.finished, request))
    app.register_blueprint(site.blueprint(parts, lambda: terms.completed(app.api_doc)))
    identity = parts.identity

    def signer(*parameters: str) -> tuple[str, bytes]:
        if request.path.startswith("/v1/cases/"):
            _require_current_party()
        action = protocol.action(request.method, request.path, *parameters)
        return accounts.check(_bearer(), identity, action)

    def require_registered(party: str, model: bytes) -> None:
        # Registering costs gas, which keeps free addresses from filling the judge's disk.
        if parts.board.model(party, model, parts.board.confirmed_block().number) is None:
            raise InvalidInput(f"the model is not on the board under {party}: run `dawn model register`")
        parts.budget.credit(party, b"model " + model, REGISTRATION_GAS)

    def viewed(case: str, party: str) -> Response:
        state, row = parts.docket.view(case, party), parts.docket.get(case)
        holder = responses.holder(parts, row, party)
        more: dict[str, Any] = {"page": parts.links.of(row, holder) if holder else ""}
        if state.verdict:
            claim = row.contests or case
            more["later"] = responses.later_verdicts(parts, claim) or None
            more["statements"] = responses.statements_of(parts, claim) or None
        return _json(state.model_copy(update=more))

    def signed_body(digest: bytes) -> bytes:
        body = server.read_body(request, limits.MESSAGE_BYTES)
        _check_digest(sha256(body).digest(), digest)
        return body

    @app.get("/v1/openapi.json", summary="This document", responses={200: terms.AN_OBJECT})
    def described() -> dict[str, Any]:
        return terms.completed(app.api_doc)

    @app.get(
        "/v1/health", summary="Whether the judge can reach its database", responses={200: terms.AN_OBJECT}
    )
    def health() -> dict[str, bool]:
        parts.database.ping()
        return {"ready": True}

    @app.get(
        "/v1/capabilities",
        summary="The rules under which this judge hears cases",
        responses={200: protocol.Capabilities},
    )
    def capabilities() -> Response:
        _require_current_party()
        return _json(protocol.Capabilities(rules=verdict.RULES))

    @app.get(
        "/v1/attestation",
        summary="An Attestation of the code, libraries, settings and keys, in a signed envelope",
        responses={200: envelopes.Envelope},
    )
    def attest(query: terms.Fresh) -> Response:
        statement = protocol.Attestation(
            nonce=query.nonce,
            measurement=identity.measurement,
            signing_key=identity.signing_key,
            sealing_key=identity.sealing_key,
            isolation=parts.settings.isolation,
            manifest=parts.manifest,
        )
        return _json(envelopes.sign(parts.keys.signing, protocol.ATTESTATION, statement.to_bytes()))

    @app.put(
        "/v1/models/<model>",
        summary="Enrol a model with the witness",
        security=SIGNATURE,
        responses={204: None},
        openapi_extensions=terms.takes(protocol.Enrolment),
    )
    def enrol(path: terms.OfModel) -> tuple[str, int]:
        commitment = bytes.fromhex(path.model)
        party, digest = signer()
        enrolment = protocol.Enrolment.parse(signed_body(digest), "the enrolment")
        if not parts.witness.is_enrolled(party, commitment):  # a gateway can restart while the chain is down
            require_registered(party, commitment)
        try:
            if not parts.checkpoints.is_checked(party, commitment):
                parts.checkpoints.check(party, commitment)
        except LostDraws:
            raise
        except Unavailable:
            pass  # the first draw checks it
        parts.witness.enrol(party, commitment, bytes.fromhex(enrolment.token_digest))
        return "", 204

    @app.post(
        "/v1/draws",
        summary="Log commitments and get their draws; safe to repeat",
        security=TOKEN,
        responses={200: protocol.Draws},
        openapi_extensions=terms.takes(protocol.DrawRequest),
    )
    def draw() -> Response:
        token = _bearer()
        wanted = protocol.DrawRequest.parse(server.read_body(request, limits.MESSAGE_BYTES), "the request")
        return _json(parts.witness.draw(token, wanted))

    @app.get(
        "/v1/draws",
        summary="A page of the commitments in the model's log",
        security=TOKEN,
        responses={200: protocol.LogPage},
    )
    def read_log(query: terms.FromPosition) -> Response:
        return _json(parts.witness.page(_bearer(), query.start))

    @app.put(
        "/v1/cases/<case>",
        summary="File a claim, or a contest; safe to repeat",
        security=SIGNATURE,
        responses={202: protocol.CaseState},
        openapi_extensions=terms.takes(None),
    )
    def file(path: terms.OfCase, query: terms.Filed) -> tuple[Response, int]:
        case, model, contests = path.case, query.model, query.contests
        party, digest = signer(model, contests or "")
        if (request.content_length or 0) > limits.FILING_BYTES:
            raise _TOO_MUCH()
        if parts.docket.admits(case, party, digest, contests):
            require_registered(party, bytes.fromhex(model))
            parts.docket.require_funds(party, contests, request.content_length or 0)
            # Spooled first, so that a slow sender does not hold the database.
            with tempfile.TemporaryFile(dir=parts.settings.home.court) as spool:
                _check_digest(_spool(spool), digest)
                pieces, size = iter(partial(spool.read, PART_BYTES), b""), os.fstat(spool.fileno()).st_size
                parts.docket.file(case, party, bytes.fromhex(model), digest, contests, pieces, size)
            on_filing()
        return viewed(case, party), 202

    @app.get(
        "/v1/cases/<case>",
        summary="A case's state, and its Verdict in a signed envelope",
        security=SIGNATURE,
        responses={200: protocol.CaseState},
    )
    def view(path: terms.OfCase) -> Response:
        return viewed(path.case, signer()[0])

    @app.get(
        "/v1/cases/<case>/answers",
        summary="The answers of a hearing on a tint, sealed to the key that its claim gave",
        security=SIGNATURE,
        responses={200: terms.SEALED},
    )
    def answers(path: terms.OfCase) -> Response:
        return Response(parts.docket.answers(path.case, signer()[0]), content_type="application/octet-stream")

    @app.get(
        "/v1/cases/<case>/contestable",
        summary="What decides whether a contest of this verdict can succeed",
        responses={200: protocol.Contestable},
    )
    def contestable(path: terms.OfCase) -> Response:
        return _json(responses.contestable(parts, path.case))

    @app.get(
        "/v1/cases/<case>/standing",
        summary="Whether a demonstrated claim has been overturned, and until when it can be contested",
        responses={200: protocol.Standing},
    )
    def standing(path: terms.OfCase) -> Response:
        return _json(responses.standing(parts, path.case))

    @app.post(
        "/v1/cases/<case>/statements",
        summary="Add the accused's statement to the record; safe to repeat",
        security=SIGNATURE,
        responses={204: None},
        openapi_extensions=terms.takes(protocol.Said),
    )
    def state(path: terms.OfCase) -> tuple[str, int]:
        party, digest = signer()
        responses.add_statement(parts, path.case, party, signed_body(digest), digest, _bearer())
        return "", 204

    @app.put(
        "/v1/cases/<case>/retests/<retest>",
        summary="Ask, as the accused, for the hearing's inputs to be sent again; safe to repeat",
        security=SIGNATURE,
        responses={202: protocol.CaseState},
        openapi_extensions=terms.takes(None),
    )
    def ask_again(path: terms.OfRetest) -> tuple[Response, int]:
        party, digest = signer()
        body = signed_body(digest)
        if parts.docket.admits(path.retest, party, digest, path.case):
            responses.require_accused(parts, path.case, party)
            model = parts.docket.get(path.case).model
            parts.docket.file(path.retest, party, model, digest, path.case, [body], len(body), retest=True)
            on_filing()
        return viewed(path.retest, party), 202

    @app.post(
        "/v1/cases/<case>/link",
        summary="Revoke the caller's link to the case's page, and get a new one",
        security=SIGNATURE,
        responses={200: protocol.Link},
    )
    def replace_link(path: terms.OfCase) -> Response:
        party, row = signer()[0], parts.docket.find(path.case)
        if row is None:
            raise NotFound("you are party to no such case")
        if (holder := responses.holder(parts, row, party)) is None:
            responses.require_accused(parts, path.case, party)
        return _json(protocol.Link(page=parts.links.replace(path.case, holder or "other")))

    @app.put(
        "/v1/payments/<transaction>",
        summary="Credit a transfer of ether to the judge to its sender; safe to repeat",
        security=SIGNATURE,
        responses={200: protocol.Credit},
    )
    def pay(path: terms.OfPayment) -> Response:
        party, paid = signer()[0], payments.confirmed(parts.board, path.transaction, identity.address)
        if paid.payer != party:
            raise InvalidInput("that payment is another address's")
        return _json(
            protocol.Credit(gas=parts.budget.credit(party, bytes.fromhex(path.transaction), paid.gas))
        )

    return app


def _refuse(error: ValidationError) -> NoReturn:
    raise messages.refusal(error, "the request")


_TOO_MUCH = partial(TooLarge, f"a filing may have at most {limits.FILING_BYTES // limits.MIB} MiB")


def _spool(spool: IO[bytes]) -> bytes:
    server.expect_body(request, limits.FILING_BYTES)
    digest = sha256()
    while part := request.stream.read(limits.MIB):
        if spool.tell() + len(part) > limits.FILING_BYTES:
            raise _TOO_MUCH()
        spool.write(part)
        digest.update(part)
    spool.seek(0)
    return digest.digest()


def _bearer() -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise Unauthorized("the request needs an `Authorization: Bearer` header")
    return token


def _check_digest(found: bytes, signed: bytes) -> None:
    if found != signed:
        raise Unauthorized("the body is not the one that was signed")


def _require_current_party() -> None:
    """An older release would misread a verdict, or this judge's capabilities."""
    if request.headers.get(protocol.RULES_HEADER, 0, type=int) < verdict.RULES:
        raise InvalidInput(
            f"this release of dawn-judge is too old: upgrade it, or send `{protocol.RULES_HEADER}: "
            f"{verdict.RULES}` from a program of your own"
        )


def _json(message: Message) -> Response:
    return Response(message.to_bytes(), content_type="application/json")
