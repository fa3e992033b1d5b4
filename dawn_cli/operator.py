"""Commands that run the chain and the judge, and join them."""

import math
import re
import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from dawn import limits
from dawn.columns import table
from dawn.errors import InvalidInput
from dawn_cli.config import AccessLog, ConfigFile, LogFormat, TlsCert, TlsKey, serving
from dawn_cli.shell import CaseId, Host, Port, Workers, command, group, say, session, utc

if TYPE_CHECKING:
    from judge.docket import Docket

JudgeDatabase = Annotated[str | None, Option(envvar="DAWN_JUDGE_DATABASE", help="A PostgreSQL URL.")]
MaxFee = Annotated[
    float | None,
    Option(
        min=1e-9, max=1e8, help=f"The most to pay for a unit of gas, in gwei. At first {limits.FEE_GWEI}."
    ),
]
_CONFIRMATIONS = 12

app, chain, judge = group(""), group("The bulletin board."), group("The judge and its witness.")
app.add_typer(chain, name="chain")
app.add_typer(judge, name="judge")


@command(chain, "up")
def chain_up(host: Host = "127.0.0.1", port: Port = 8545) -> None:
    """Run a local chain with the board on it, until stopped. Whoever can reach it can rewrite it."""
    from ledger import anvil

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with anvil.running(session.home, host, port) as (local, where):
        say(where.model_dump(), f"The chain is at {where.rpc}, with the board at {where.contract}.")
        local.keep_saving(stop)


@command(chain)
def deploy(
    rpc: Annotated[str, Option(envvar="DAWN_RPC", help="Any Ethereum JSON-RPC node.")],
    confirmations: Annotated[
        int | None,
        Option(min=1, help="How deep a block must be. By default 12, and final if the node can say so."),
    ] = None,
    max_fee: MaxFee = None,
    development: Annotated[
        bool, Option("--development", help="The node is an anvil, which funds accounts.")
    ] = False,
) -> None:
    """Deploy the board on a chain that runs elsewhere. Once it is there, this only saves the options."""
    from dawn.service import files
    from ledger import accounts, board

    if max_fee is not None and math.isnan(max_fee):
        raise InvalidInput("--max-fee must be a number")
    home = session.home
    if home.chain.exists():
        where = files.read(home.chain, board.Chain).model_copy(update={"rpc": rpc})
        board.Board(where).check()
    else:
        where = board.deploy(
            rpc, accounts.load_or_create(home.account), development, max_fee or limits.FEE_GWEI
        )
        files.write(
            home.chain, (where := where.model_copy(update={"confirmations": _CONFIRMATIONS})).to_bytes()
        )
    is_final = not (confirmations or where.development) and board.Board(where).node.has_finality()
    chosen = {"confirmations": confirmations or where.confirmations, "max_fee": max_fee or where.max_fee}
    files.write(home.chain, (where := where.model_copy(update=chosen | {"finalized": is_final})).to_bytes())
    say(where.model_dump(exclude={"rpc"}), f"The board is at {where.contract} on chain {where.chain_id}.")


@command(judge, "up")
def judge_up(
    host: Host = "127.0.0.1",
    port: Port = 8600,
    workers: Workers = 1,
    url: Annotated[str | None, Option(help="The URL at which parties reach the judge.")] = None,
    database: JudgeDatabase = None,
    allow: Annotated[list[str] | None, Option(help="A non-public network that suspects may be in.")] = None,
    threshold: Annotated[float, Option(min=1, max=1024, help="The bits that a claim needs.")] = 64,
    reference: Annotated[
        Path | None, Option(help="A folder of .npy inputs, for decoys and label maps.")
    ] = None,
    shadows: Annotated[
        Path | None, Option(help="Accept self-attested claims, screened by the ONNX models in this folder.")
    ] = None,
    unsafe_unscreened: Annotated[
        bool, Option("--unsafe-unscreened", help="Accept self-attested claims without screening.")
    ] = False,
    paper_rule: Annotated[bool, Option("--paper-rule", help="Decide self-attested claims by Eq. 3.")] = False,
    unsafe_no_sandbox: Annotated[
        bool, Option("--unsafe-no-sandbox", help="Open filings and run models without isolation.")
    ] = False,
    contest_days: Annotated[
        float,
        Option(min=0, max=36500, help="How long a verdict can be contested, from the accused's notice."),
    ] = limits.CONTEST_DAYS,
    daily_draws: Annotated[int, Option(min=1, help="For each client.")] = limits.DRAWS_PER_CLIENT_DAY,
    hourly_cases: Annotated[int, Option(min=1, help="For each address.")] = limits.CASES_PER_HOUR,
    daily_gas: Annotated[
        int,
        Option(min=0, help="What all parties together get for free in a day. One gets a quarter at most."),
    ] = limits.DAILY_GAS,
    daily_disk: Annotated[int, Option(min=0, help="The same for the disk, in MiB.")] = limits.DAILY_BYTES
    // limits.MIB,
    sponsor: Annotated[list[str] | None, Option(help="An address that you pay for without a limit.")] = None,
    worker_memory: Annotated[int, Option(min=1, help="In MiB.")] = limits.WORKER_BYTES // limits.MIB,
    worker_seconds: Annotated[
        int, Option(min=4, help="For one case; its model gets half.")
    ] = limits.WORKER_SECONDS,
    suspect_patience: Annotated[
        int, Option(min=0, max=86_400, help="Seconds for which a suspect may be starting, busy or away.")
    ] = limits.OUTAGE_SECONDS,
    checkpoint_seconds: Annotated[
        int, Option(min=1, max=86_400, help="How often new draws go on the board. Each time costs gas.")
    ] = limits.CHECKPOINT_SECONDS,
    hearings: Annotated[
        int, Option(min=1, max=100, help="Claims heard at once. One party gets at most half of them.")
    ] = limits.HEARINGS,
    contact: Annotated[str | None, Option(help="How an accused party reaches you. Pages show it.")] = None,
    source: Annotated[
        str | None, Option(help="From where pip installs this release. By default the judge serves it.")
    ] = None,
    config: ConfigFile = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    log_format: LogFormat = "text",
    access_log: AccessLog = False,
) -> None:
    """Run the judge until stopped, and write its public identity to judge.json."""
    from dawn.protocol import Identity
    from judge import service
    from judge.settings import Settings

    if not (threshold >= 1 and contest_days >= 0):
        raise InvalidInput("--threshold and --contest-days must be numbers")
    settings = Settings(
        home=session.home,
        database=database,
        threshold=threshold,
        allow=tuple(allow or ()),
        shadows=shadows,
        reference=reference,
        unsafe_unscreened=unsafe_unscreened,
        paper_rule=paper_rule,
        unsafe_no_sandbox=unsafe_no_sandbox,
        contest_days=contest_days,
        daily_draws=daily_draws,
        hourly_cases=hourly_cases,
        daily_gas=daily_gas,
        daily_bytes=daily_disk * limits.MIB,
        sponsored=tuple(_address(address, "--sponsor") for address in sponsor or ()),
        worker_bytes=worker_memory * limits.MIB,
        worker_seconds=worker_seconds,
        suspect_patience=suspect_patience,
        checkpoint_seconds=checkpoint_seconds,
        hearings=hearings,
        contact=contact,
        source=source,
    )

    def ready(identity: Identity) -> None:
        say(
            {
                "url": identity.url,
                "judge_key": session.home.judge,
                "address": identity.address,
                "isolation": settings.isolation,
            },
            f"The judge is at {identity.url}, with isolation: {settings.isolation}.",
            f"It pays for gas from {identity.address}.",
            f"Parties pin it with: dawn join {session.home.judge}",
            *(
                []
                if contact
                else ["Give --contact, so that an accused party whose API is gone can reach you."]
            ),
        )

    service.up(settings, host, port, url, workers, ready, serving(tls_cert, tls_key, log_format, access_log))


@command(judge)
def served(
    case: CaseId,
    accused: Annotated[
        str | None, Option(help="Its address, which may then file statements with no proof of control.")
    ] = None,
    database: JudgeDatabase = None,
) -> None:
    """Record that the accused has received a verdict, which starts its window to contest."""
    from dawn import protocol
    from judge import notices

    docket, key = _docket(database)
    accused = None if accused is None else _address(accused, "--accused")
    until = notices.record(docket, decided := docket.verdict(protocol.case_id(case), key)[0])
    if accused:
        docket.name_accused(decided.case, accused)
    say({"case": case, "contest_until": until}, f"The verdict can be contested until {utc(until)}.")


@command(judge)
def cases(
    most: Annotated[int, Option(min=1, max=10**9, help="How many to show.")] = 50,
    database: JudgeDatabase = None,
) -> None:
    """List the judge's cases, newest first."""
    docket, key = _docket(database)
    found = [
        {
            "case": row.id,
            "filed": int(row.filed),
            "party": row.party,
            "contests": row.contests,
            "state": docket.verdict(row.id, key)[0].outcome
            if row.verdict
            else docket.view(row.id, row.party).state,
        }
        for row in docket.listed(most)
    ]
    rows = [(c["case"], utc(c["filed"]), c["party"], c["state"], c["contests"] or "") for c in found]
    say({"cases": found}, *table(("case", "filed", "party", "state", "contests"), rows))


def _address(given: str, option: str) -> str:
    if not re.fullmatch("0x[0-9a-fA-F]{40}", given):
        raise InvalidInput(f"{option} takes the address that `dawn account` prints")
    return given


def _docket(database: str | None) -> tuple["Docket", str]:
    """And the key that its verdicts are signed with."""
    from dawn.protocol import Identity
    from dawn.service import files
    from judge import schema
    from judge.docket import Docket

    home = session.home
    identity = files.read(home.judge, Identity, "run this in the home of the judge's operator")
    if not home.court.exists():
        raise InvalidInput(f"no judge runs from {home.path}: only its operator can do this")
    docket = Docket(schema.connect(database or home.court / "judge.db"), limits.CASES_PER_HOUR)
    return docket, identity.signing_key
