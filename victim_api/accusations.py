"""The accused's side of a notice: receive it, and prove control of the API that it names."""

from flask import Flask, Response, request

from dawn import envelopes, limits, protocol
from dawn.errors import DawnError, NotFound, Unavailable
from dawn.service import files, server
from dawn.service.faults import log
from dawn.service.home import Home
from victim_api.judge_client import JudgeClient

_SECONDS = 3


def offer_proof(home: Home, case: str, address: str) -> str:
    """From now on, every server that runs from this home names `address` as its voice in the case."""
    proof = protocol.proof_of_control(case, address)
    files.write(home.proofs / case, proof.encode())
    return proof


def received(home: Home) -> list[protocol.Notice]:
    """Of verdicts that have not been overturned, as far as the judge can be asked. Each has its deadline."""
    notices, standing = (
        [files.read(path, protocol.Notice) for path in sorted(home.notices.glob("*.json"))],
        [],
    )
    judge = JudgeClient(home) if notices else None
    for notice in notices:
        if (fallen := home.notices / f"{notice.case}.overturned").exists():
            continue
        try:
            known = judge.standing(notice.case, _SECONDS) if judge else None
        except DawnError as error:
            known, judge = None, None if isinstance(error, Unavailable) else judge
        if known and known.is_overturned:
            files.write(fallen, b"")
        else:
            standing.append(
                notice.model_copy(update={"contest_until": known.contest_until}) if known else notice
            )
    return standing


def keep_link(home: Home, case: str, page: str) -> None:
    """In place of the one that came with a notice."""
    if (path := home.notices / f"{case}.json").exists():
        files.write(path, files.read(path, protocol.Notice).model_copy(update={"page": page}).to_bytes())


def add_routes(app: Flask, home: Home) -> None:
    @app.get(protocol.CONTROL_PATH + "<case>")
    def prove_control(case: str) -> Response:
        if not (path := home.proofs / protocol.case_id(case)).exists():
            raise NotFound("this server has no proof for that case")
        return Response(path.read_bytes(), content_type="text/plain")

    @app.post(protocol.NOTICE_PATH + "<case>")
    def take_notice(case: str) -> tuple[str, int]:
        """Only from the pinned judge, or anyone could fill the disk and the log."""
        if not home.judge.exists():
            raise NotFound("this server knows no judge")
        signed = envelopes.Envelope.parse(server.read_body(request, limits.MESSAGE_BYTES), "the notice")
        payload = envelopes.verify(
            signed, files.read(home.judge, protocol.Identity).signing_key, protocol.NOTICE
        )
        notice = protocol.Notice.parse(payload, "the notice")
        if not (path := home.notices / f"{notice.case}.json").exists():
            files.write(path, payload)
            log.warning("a claim against %s was demonstrated, in case %s", notice.url, notice.case)
        return "", 204
