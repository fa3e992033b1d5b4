"""A page for the gateway's operator. It changes nothing, and shows no key or trigger."""

import time
from collections import Counter
from datetime import UTC, datetime, timedelta

from flask import Response

from dawn import pages
from dawn.errors import Unauthorized
from dawn.service.database import Database
from dawn.service.home import Home
from victim_api import case_list, status, tally
from victim_api.registry import Registration
from victim_api.serving.access import Access
from victim_api.tint import protection

_CLIENTS = 200
_CASES = 20
_templates = pages.templates("victim_api")


def show(access: Access, home: Home, database: Database, registration: Registration) -> Response:
    try:
        access.require_operator()
    except Unauthorized:
        asking = {"WWW-Authenticate": 'Basic realm="operator.key", charset="UTF-8"'}
        return Response(_templates.get_template("locked.html").render(), 401, pages.HEADERS | asking)
    now, today = status.of(home, database, registration), datetime.now(UTC).date()
    used = Counter[tuple[str, bool]]()
    for day, model, client, rows in tally.by_day(database, today - timedelta(29), today, None):
        used[client, day == today] += rows * (model == registration.commitment)
    page = _templates.get_template("owner.html").render(
        now=now,
        as_of=time.time(),
        cost=protection.kept_cost(registration),
        is_chat=registration.card.is_chat,
        labels=[] if registration.card.is_chat else registration.card.titles,
        clients=sorted(now.clients, key=lambda client: (not client.warning, -client.queries))[:_CLIENTS],
        used=used,
        prospects=status.PROSPECTS,
        cases=case_list.of(home, _CASES, database),
    )
    return Response(page, headers=pages.HEADERS)
