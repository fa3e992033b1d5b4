"""Put clients' watermarks on the board: one transaction for all of a model's."""

from collections import defaultdict
from dataclasses import dataclass

import sqlalchemy as sa

from dawn import commitments, keyed, merkle
from dawn.schemes.marks.records import commit_trigger
from dawn.service.database import Database
from dawn.service.home import Home
from dawn.verdict import Entry
from victim_api import registry
from victim_api.registry import Registration
from victim_api.schema import commits, triggers

_KEPT = triggers.c.state != "erased"


@dataclass(frozen=True)
class Batch:
    """The watermarks of the triggers below some number. Every replica builds the same one."""

    salt: bytes
    leaves: dict[tuple[str, str], int]  # the index of each client and grade
    tree: merkle.Tree


def batch(db: sa.Connection, registration: Registration, below: int) -> Batch:
    owner, model = registration.stored.owner, registration.commitment
    query = sa.select(triggers.c.client, triggers.c.grade, triggers.c.record).order_by(triggers.c.number)
    query = query.where(
        triggers.c.series == registration.series, triggers.c.number < below, triggers.c.model == model, _KEPT
    )
    logs = defaultdict(list)
    for client, grade, record in db.execute(query.execution_options(yield_per=10_000)):
        logs[client, grade].append(commit_trigger(owner, model, record))
    salt = keyed.derive(registration.key, "batch", model + below.to_bytes(8))
    leaves = (
        commitments.commit_watermark(owner, salt, registration.pseudonym(client), log)
        for (client, _), log in logs.items()
    )
    return Batch(salt, {name: index for index, name in enumerate(logs)}, merkle.Tree(leaves))


def newest(db: sa.Connection, registration: Registration) -> sa.Row | None:
    query = sa.select(commits).where(commits.c.model == registration.commitment)
    return db.execute(query.order_by(commits.c.below.desc()).limit(1)).first()


def commit(home: Home, database: Database, name: str | None = None) -> list[tuple[Registration, Entry]]:
    """Commit what is new in each version, and send again whatever the chain has lost."""
    from ledger import accounts  # slow to import, and a gateway commits only once an hour
    from ledger.board import Board

    board, account, done = Board.of(home), accounts.load_or_create(home.account), []
    for registration in registry.versions(home, name):
        model = registration.commitment
        board.commit_model(account, model)
        with database.read() as db:
            last = db.scalar(
                sa.select(sa.func.max(triggers.c.number)).where(triggers.c.model == model, _KEPT)
            )
            if last is None:
                continue
            known = newest(db, registration)
            if known and known.below > last:
                root, count = known.root, known.watermarks
            else:
                tree = batch(db, registration, last + 1).tree
                root, count = tree.root, tree.size
        done.append((registration, board.commit_watermarks(account, model, root, count)))
        with database.write() as db:
            row = {"model": model, "below": last + 1, "root": root, "watermarks": count}
            db.execute(database.insert_new(commits), row)
    return done
