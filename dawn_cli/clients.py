"""Commands on an API's clients: their keys, limits and usage, and the erasure of their inputs."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dawn.columns import table
from dawn.errors import InvalidInput
from dawn_cli.owner import DatabaseUrl, connect, watermark
from dawn_cli.shell import command, group, say, session, utc

if TYPE_CHECKING:
    from victim_api.erasure import ErasureCost

Dry = Annotated[bool, Option("--dry", help="Show what it would cost a claim, and erase nothing.")]
Rows = Annotated[int | None, Option(min=0, max=10**15, help="Rows; 0 for no limit.")]
_DAY = ["%Y-%m-%d"]
app, client = group(""), group("Your API's clients.")
app.add_typer(client, name="client")


@command(client)
def add(name: str, database: DatabaseUrl = None) -> None:
    """Add a client and print its API key, which is shown only this once."""
    from victim_api import clients

    key = clients.add(connect(database), name)
    say({"name": name, "key": key}, key)


@command(client)
def rotate(
    name: str,
    overlap: Annotated[float, Option(help="Hours for which the present key works too.")] = 24,
    database: DatabaseUrl = None,
) -> None:
    """Print a new key for a client. It stays the same client, with the same watermark."""
    from victim_api import clients

    key, until = clients.rotate(connect(database), name, 3600 * overlap)
    say({"name": name, "key": key, "old_key_until": int(until)}, key)


@command(client)
def limit(name: str, per_minute: Rows = None, per_day: Rows = None, database: DatabaseUrl = None) -> None:
    """Limit the rows that a client may send, over all replicas. Past a limit it gets 429."""
    from victim_api import clients

    now = clients.limit(connect(database), name, per_minute, per_day)
    say(
        {"name": name, "per_minute": now.per_minute, "per_day": now.per_day},
        f"{name}'s limits, in rows: {now.per_minute or 'none'} a minute, {now.per_day or 'none'} a day.",
    )


@command(client)
def revoke(name: str, database: DatabaseUrl = None) -> None:
    """Refuse a client from now on. Its triggers stay."""
    from victim_api import clients

    clients.revoke(connect(database), name)
    say({"name": name, "revoked": True}, f"{name} is revoked.")


@command(client, "list")
def list_clients(database: DatabaseUrl = None) -> None:
    """List your clients, with their keys' states and their limits."""
    from victim_api import clients

    now = datetime.now(UTC).timestamp()
    found = [
        {
            "name": row.name,
            "key": "revoked" if row.revoked else "active" if row.key_digest else "by header",
            "old_key_until": int(row.old_until) if row.old_digest and row.old_until > now else None,
            "per_minute": row.per_minute,
            "per_day": row.per_day,
        }
        for row in clients.every(connect(database))
    ]
    rows = [
        (
            c["name"],
            c["key"],
            utc(until) if (until := c["old_key_until"]) else "",
            c["per_minute"] or "",
            c["per_day"] or "",
        )
        for c in found
    ]
    say({"clients": found}, *table(("client", "key", "old key until", "rows a minute", "rows a day"), rows))


@command(app)
def usage(
    since: Annotated[datetime | None, Option(formats=_DAY, help="By default the last 30 days.")] = None,
    until: Annotated[datetime | None, Option(formats=_DAY, help="The last day to show.")] = None,
    client: Annotated[str | None, Option(help="Only this one.")] = None,
    database: DatabaseUrl = None,
) -> None:
    """Show the rows answered for each client on each UTC day."""
    from victim_api import registry, tally

    last = (until or datetime.now(UTC)).date()
    first = since.date() if since else last - timedelta(min(29, last.toordinal() - 1))
    if first > last:
        raise InvalidInput("--since is after --until, or after today")
    known = {
        registration.commitment: (registration.name, registration.version)
        for registration in registry.every(session.home)
    }
    rows = [
        (day, name, *known.get(model, (model.hex()[:16], None)), queries)
        for day, model, name, queries in tally.by_day(connect(database), first, last, client)
    ]
    header = ("day", "client", "model", "version", "rows")
    say({"usage": [dict(zip(header, row, strict=True)) for row in rows]}, *table(header, rows))


@command(client)
def erase(name: str, dry: Dry = False, database: DatabaseUrl = None) -> None:
    """Erase a client for good: its stored inputs, its keys, its usage and its name. It stays revoked."""
    from victim_api import erasure

    store = connect(database)
    erasure.require_client(store, name)
    costs = erasure.costs(session.home, store, erasure.of_client(name))
    _report(costs, None if dry else erasure.erase_client(store, name))


@command(watermark)
def expire(
    days: Annotated[float, Argument(help="Triggers older than this are erased.")],
    dry: Dry = False,
    database: DatabaseUrl = None,
) -> None:
    """Erase old triggers for good. They are your clients' inputs."""
    from victim_api import erasure

    if not days >= 0:
        raise InvalidInput("the days must be 0 or more")
    store, chosen = connect(database), erasure.older_than(days)
    costs = erasure.costs(session.home, store, chosen)
    _report(costs, None if dry else erasure.erase(store, chosen))


def _report(costs: list["ErasureCost"], erased: int | None) -> None:
    rows = [
        (
            f"{c.model} {c.version}",
            c.log or "(everyone)",
            c.erased,
            c.left,
            c.bits_before,
            c.bits_after,
            c.bits_needed,
        )
        for c in costs
    ]
    lines = [
        *table(("model", "log", "erased", "left", "bits before", "after", "needed"), rows),
        "The bits are those of a copy that keeps every other mark. A claim on the tint loses nothing.",
        "A contest can explain your own gateway's marks only up to the first erased trigger.",
    ]
    say(
        {"erased": erased, "costs": [cost.model_dump() for cost in costs]},
        *(lines if costs else ["No claim loses anything."]),
        "Nothing was erased."
        if erased is None
        else f"Triggers erased: {erased}. Older backups still hold them.",
    )
