"""Commands between a party and its judge: pin it, check what it runs, pay it, and revoke a link."""

import re
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dawn.columns import table
from dawn.errors import InvalidInput, Unavailable
from dawn_cli.operator import MaxFee
from dawn_cli.shell import CaseId, command, group, owner, progress, say, session

_PAYMENT_SECONDS = 3600
app = group("")


@command(app)
def join(
    judge_file: Annotated[Path, Argument(help="The judge.json that its operator published.")],
    rpc: Annotated[str | None, Option(envvar="DAWN_RPC", help="Your node of the judge's chain.")] = None,
    max_fee: MaxFee = None,
) -> None:
    """Pin a judge's keys and code, and put the models that you protected without one on its board."""
    identity = owner().join(judge_file, rpc=rpc, max_fee=max_fee)
    say(
        identity.model_dump(),
        f"Pinned the judge at {identity.url}, with measurement {identity.measurement}.",
        "No hardware vouches for that. `dawn attest` shows what it covers.",
    )


@command(app)
def account() -> None:
    """Show this home's Ethereum address, which pays for its commitments."""
    from ledger import accounts

    address = accounts.load_or_create(session.home.account).address
    say({"address": address}, address)


@command(app)
def attest() -> None:
    """Show what the judge's measurement covers, and compare its source and libraries with your own."""
    from dawn import measurement
    from victim_api.judge_client import JudgeClient

    attested = JudgeClient(session.home).attest()
    if (theirs := attested.manifest) is None:
        raise InvalidInput("this judge does not say what its measurement covers: ask its operator to upgrade")
    ours = measurement.manifest(theirs.settings)
    their_parts, our_parts = ({"source": m.source, "python": m.python} | m.libraries for m in (theirs, ours))
    differences = [
        (name, their_parts.get(name, "absent"), our_parts.get(name, "absent"))
        for name in their_parts | our_parts
        if their_parts.get(name) != our_parts.get(name)
    ]
    say(
        attested.model_dump() | {"reproduced": not differences, "same_source": ours.source == theirs.source},
        f"The judge's measurement is the pinned one, {attested.measurement}.",
        attested.hardware,
        "",
        *table(("setting", "value"), list(theirs.settings.items())),
        "",
        *(
            ["Your install differs from the judge's:", *table(("part", "the judge's", "yours"), differences)]
            if differences
            else ["With those settings, your install gives the same measurement."]
        ),
    )


@command(app)
def pay(
    gas: Annotated[int | None, Argument(min=1, max=10**12, help="How much gas to pay for.")] = None,
    transaction: Annotated[
        str | None, Option(help="Only show the judge a payment that you have made.")
    ] = None,
) -> None:
    """Send the judge ether for cases and draws beyond its free allowance. It is not refunded."""
    from ledger import payments
    from ledger.board import Board
    from victim_api.judge_client import JudgeClient

    if (gas is None) == (transaction is None):
        raise InvalidInput("give either the gas to pay for, or --transaction")
    (judge := JudgeClient(session.home)).attest()
    if gas:
        transaction, wei = payments.send(Board.of(session.home), judge.account, judge.identity.address, gas)
        progress(f"Sent {wei / 1e18:.3g} ether. If this stops, run `dawn pay --transaction {transaction}`")
    if not (hashed := re.fullmatch("(?:0x)?([0-9a-f]{64})", (transaction or "").strip().lower())):
        raise InvalidInput("--transaction takes a transaction's hash, which has 64 hexadecimal digits")
    deadline = time.monotonic() + _PAYMENT_SECONDS
    while time.monotonic() < deadline:
        try:
            credit = judge.show_payment(hashed[1])
        except Unavailable:
            time.sleep(2)
        else:
            return say({"transaction": hashed[1], "credit": credit}, f"Your credit is {credit:,} gas.")
    raise Unavailable(
        f"the payment is not confirmed yet: come back with `dawn pay --transaction {hashed[1]}`"
    )


@command(app, "revoke-link")
def revoke_link(case: CaseId) -> None:
    """Revoke your link to a case's page, and get a new one. The other side's link stays."""
    from dawn import protocol
    from victim_api import accusations
    from victim_api.judge_client import JudgeClient

    case, judge = protocol.case_id(case), JudgeClient(session.home)
    accusations.offer_proof(session.home, case, judge.account.address)  # in case this party is the accused
    accusations.keep_link(session.home, case, page := judge.replace_link(case))
    say(
        {"case": case, "page": page},
        "Your old link no longer opens the page. Copies that were saved from it remain valid.",
        f"The new link: {page}",
    )
