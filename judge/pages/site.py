"""The judge's pages. A case's page needs the key that the API gives to its parties."""

import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from flask import Blueprint, Response, request

from dawn import limits, pages, protocol, verdict
from dawn.envelopes import Envelope
from dawn.errors import DawnError, InvalidInput, NotFound
from dawn.service import server
from dawn.verdict import Altered, AnotherJudges, NotAVerdict
from judge import board_index, responses
from judge.pages import examples, saved, wheel
from judge.pages.documents import page_of, render
from judge.pages.record import File, Record
from judge.parts import Parts
from ledger import anchors

Page = str | tuple[str, int] | tuple[str, dict[str, str]]
_LAST = 2**62
_HEADINGS = {
    Altered: "Altered: do not rely on it",
    AnotherJudges: "Not this judge's verdict",
    NotAVerdict: "Not a verdict that can be checked",
}


def error_response(parts: Parts, error: Exception) -> tuple[Any, int, dict[str, str]]:
    """A page for a browser, and JSON for a program."""
    body, status, headers = server.error_response(error)
    if request.blueprint != "pages" and "text/html" not in request.headers.get("Accept", ""):
        return body, status, headers
    said = body["error"] if request.url_rule else "there is no page at this address"
    template = "verify" if request.endpoint == "pages.verify" else "error"
    return (
        render(template, parts.identity.url, error=said, heading="Not checked"),
        status,
        headers | pages.HEADERS,
    )


def blueprint(parts: Parts, api_document: Callable[[], dict[str, Any]]) -> Blueprint:
    routes, judge, site = Blueprint("pages", __name__), parts.identity, parts.identity.url

    @routes.after_request
    def confine(response: Response) -> Response:
        response.headers.update(pages.HEADERS)
        return response

    @routes.get("/")
    def front() -> str:
        return render("front", site, judge=judge, settings=parts.settings, rules=verdict.RULES)

    @routes.get("/judge.json")
    def identity() -> Response:
        attachment = {"Content-Disposition": 'attachment; filename="judge.json"'}
        return Response(judge.as_file(), headers=attachment, content_type="application/json")

    @routes.get("/<name>.whl")
    def own_release(name: str) -> Response:
        if parts.settings.source or f"{name}.whl" != wheel.file_name():
            raise NotFound("there is no page at this address")
        return Response(wheel.content(), content_type="application/zip")

    @routes.get("/api")
    def api() -> str:
        return render(
            "api", site, document=api_document(), examples=examples.of(site), signing=examples.SIGNING
        )

    @routes.get("/board")
    def board() -> Page:
        before, block = (
            max(0, min(request.args.get(name, _LAST, int), _LAST)) for name in ("before", "block")
        )
        text, found, error = request.args.get("q", "")[:100], [], ""
        try:
            found = board_index.search(parts.database, text, before, block)
        except InvalidInput as refusal:
            error = str(refusal)
        shown, more = found[: board_index.PAGE], len(found) > board_index.PAGE
        is_first, fallen = before == block == _LAST, board_index.overturnings(parts.database, shown)
        page = render(
            "board",
            site,
            judge=judge,
            fallen=fallen,
            entries=shown,
            more=more,
            text=text,
            error=error,
            is_first=is_first,
        )
        return page, 400 if error else 200

    @routes.route("/verify", methods=["GET", "POST"])
    def verify() -> Page:
        if request.method != "POST":
            return render("verify", site, error=None)
        server.expect_body(request, limits.SETTINGS_BYTES)
        if not request.files.get("verdict"):
            raise InvalidInput("choose a verdict's file, or a saved page")
        try:
            genuine = saved.check(request.files["verdict"].read(), judge)
        except (Altered, AnotherJudges, NotAVerdict) as error:
            return render("verify", site, error=str(error), heading=_HEADINGS[type(error)]), 400
        return page_of(_file(parts, genuine.envelope), True, "checked", genuine=genuine)

    @routes.get("/cases/<case>/<key>")
    def show(case: str, key: str) -> Page:
        row = parts.docket.find(case) if case.isalnum() else None
        if row is None or not parts.links.opens(row, key):
            raise NotFound("this link opens no case: it was not copied whole, or it has been revoked")
        state = parts.docket.view(case, row.party)
        if state.verdict is None:
            return render("case", site, case=state, row=row), {"Refresh": "3"}
        file = _file(parts, state.verdict)
        if "save" in request.args:
            return page_of(file, False), {
                "Content-Disposition": f'attachment; filename="verdict-{case}.html"'
            }
        return page_of(file, True), {"Refresh": "15"} if file.record.board == "pending" else {}

    @routes.get("/accused/<case>")
    def accused(case: str) -> str:
        row, decided = responses.demonstrated(parts, protocol.case_id(case))
        source = parts.settings.source or f"{site}/{wheel.file_name()}"
        return page_of(
            _file(parts, Envelope.parse(row.verdict, "a stored verdict")),
            True,
            "accused",
            contact=parts.settings.contact,
            source=shlex.quote(f"dawn-judge @ {source}"),
            is_private=bool(row.filer_links or row.other_links),  # a revoked link holds the case's id too
            registered=next(entry for entry in decided.timeline if entry.kind == "model"),
        )

    return routes


def _file(parts: Parts, envelope: Envelope) -> File:
    decided, digest = verdict.verify(envelope, parts.identity.signing_key)
    row, known = parts.docket.find(decided.case), dict[str, Any](board="unreachable")
    with suppress(DawnError):
        found = anchors.find(decided, digest, parts.identity, parts.hurried_board)
        state = "pending" if found.state == "absent" and row else found.state
        known = {"board": state, "block": found.block, "overturned_on_board": found.overturned}
    if row:
        known |= {"filed": int(row.filed), "contest_until": row.window_end and int(row.window_end)}
    record = Record(
        as_of=int(time.time()),
        later=responses.later_verdicts(parts, decided.claim),
        statements=responses.statements_of(parts, decided.claim),
        judge_asked=row is not None,
        **known,
    )
    return File(envelope, parts.identity, record)
