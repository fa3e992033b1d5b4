"""A party's side of the judge's API."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import urllib3

from dawn import charges, envelopes, limits, protocol, sealing
from dawn.errors import (
    HTTP_STATUS,
    DawnError,
    InvalidInput,
    NotFound,
    Throttled,
    Unavailable,
    Unpaid,
    one_line,
)
from dawn.inference.remote import retry_after
from dawn.messages import Hex16, Hex32, Message
from dawn.protocol import Identity
from dawn.service import files
from dawn.service.home import Home
from dawn.verdict import RULES

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

_ERRORS = {status: kind for kind, status in HTTP_STATUS.items()}
_OUTAGE_SECONDS = 120  # how long a party waits for a judge that has gone away
_ANCHOR_SECONDS = 30
# For a request that is safe to repeat, in case only its reply was lost.
_AGAIN = urllib3.Retry(
    1,
    allowed_methods=None,
    status_forcelist=(500, 502, 503, 504),
    raise_on_status=False,
    respect_retry_after_header=False,
)


class Docketed(Message):
    """A party's note that it filed a case."""

    version: Literal[1] = 1
    case: Hex16
    filed: int
    model: Hex32 | None = None
    contests: Hex16 | None = None


def new_case() -> str:
    return secrets.token_hex(16)


def pinned_threshold(home: Home) -> float:
    """The bits that this home's judge asks for, or the usual number if it has joined none."""
    return files.read(home.judge, Identity).threshold if home.judge.exists() else charges.THRESHOLD


class JudgeClient:
    def __init__(self, home: Home, identity: Identity | None = None) -> None:
        hint = "run `dawn judge up`, or `dawn join` with the judge's file"
        self.identity = identity or files.read(home.judge, Identity, hint)
        self._home = home
        self._pool = urllib3.PoolManager(maxsize=8, retries=False)

    @cached_property
    def account(self) -> "LocalAccount":
        from ledger import accounts  # slow to import, and a gateway that only tints needs no chain

        return accounts.load_or_create(self._home.account)

    @property
    def signing_key(self) -> str:
        return self.identity.signing_key

    def attest(self) -> protocol.Attestation:
        """Check that the judge runs the pinned code with the pinned keys, before it gets any secret."""
        nonce, pinned = secrets.token_hex(16), self.identity
        envelope = envelopes.Envelope.parse(
            self._send("GET", f"/v1/attestation?nonce={nonce}"), "the attestation"
        )
        payload = envelopes.verify(envelope, pinned.signing_key, protocol.ATTESTATION)
        attested = protocol.Attestation.parse(payload, "the attestation")
        if attested.nonce != nonce:
            raise InvalidInput("the judge's attestation is not fresh")
        if attested.manifest and attested.manifest.measurement != attested.measurement:
            raise InvalidInput("the judge's measurement is not the digest of its manifest")
        if (attested.measurement, attested.sealing_key) != (pinned.measurement, pinned.sealing_key):
            raise InvalidInput(
                "the judge's code, settings or keys are not the pinned ones; "
                "if its operator has changed them, run `dawn join` with the new judge.json"
            )
        self.require_current()
        return attested

    def require_current(self) -> None:
        """An older judge hears cases under rules with known holes, and cannot read today's filings."""
        rules = 1  # that release had no such route
        with suppress(NotFound):
            reply = self._send("GET", "/v1/capabilities", seconds=10)
            rules = protocol.Capabilities.parse(reply, "the capabilities").rules
        if rules < RULES:
            raise InvalidInput("this judge runs an older release: ask its operator to upgrade it")

    def health(self, seconds: float) -> None:
        self._send("GET", "/v1/health", seconds=seconds)

    def enrol(self, model: bytes, token: str, seconds: float = 30) -> None:
        body = protocol.Enrolment(token_digest=sha256(token.encode()).hexdigest()).to_bytes()
        path = f"/v1/models/{model.hex()}"
        self._send("PUT", path, body, self._proof("PUT", path, body), seconds)

    def draw(self, token: str, request: protocol.DrawRequest, seconds: float = 30) -> protocol.Draws:
        return protocol.Draws.parse(
            self._send("POST", "/v1/draws", request.to_bytes(), token, seconds, _AGAIN), "the draws"
        )

    def read_log(self, token: str, start: int, seconds: float = 30) -> protocol.LogPage:
        return protocol.LogPage.parse(
            self._send("GET", f"/v1/draws?start={start}", None, token, seconds), "the log"
        )

    def file(self, filing: bytes, model: bytes, contests: str | None = None, case: str | None = None) -> str:
        """Seal and send a claim or a contest. Returns its case, which is a new one unless it is given."""
        case, body = self._sealed(filing, case)
        path, query = (
            f"/v1/cases/{case}",
            f"?model={model.hex()}" + (f"&contests={contests}" if contests else ""),
        )
        proof = self._proof("PUT", path, body, model.hex(), contests or "")
        with self._noted(case, model.hex(), contests):
            self._send("PUT", path + query, body, proof, 120, _AGAIN.new(total=2, backoff_factor=0.5))
        return case

    def ask_retest(self, filing: bytes, of: str) -> str:
        case, body = self._sealed(filing)
        path = f"/v1/cases/{of}/retests/{case}"
        with self._noted(case, None, of):
            self._send("PUT", path, body, self._proof("PUT", path, body), retries=_AGAIN)
        return case

    def state(self, case: str, text: str) -> None:
        path, body = f"/v1/cases/{case}/statements", protocol.Said(text=text).to_bytes()
        self._send("POST", path, body, self._proof("POST", path, body), retries=_AGAIN)

    def standing(self, case: str, seconds: float) -> protocol.Standing:
        return protocol.Standing.parse(
            self._send("GET", f"/v1/cases/{case}/standing", seconds=seconds), "the case"
        )

    def replace_link(self, case: str) -> str:
        path = f"/v1/cases/{case}/link"
        return protocol.Link.parse(
            self._send("POST", path, b"", self._proof("POST", path, b"")), "the link"
        ).page

    def show_payment(self, transaction: str) -> int:
        """This party's credit, in gas. Raises Throttled until the judge sees the transaction confirmed."""
        path = f"/v1/payments/{transaction}"
        return protocol.Credit.parse(
            self._send("PUT", path, b"", self._proof("PUT", path, b"")), "the credit"
        ).gas

    def contestable(self, case: str) -> protocol.Contestable:
        return protocol.Contestable.parse(self._send("GET", f"/v1/cases/{case}/contestable"), "the case")

    def _sealed(self, filing: bytes, case: str | None = None) -> tuple[str, bytes]:
        self.attest()
        case = case or new_case()
        context = sealing.context(sealing.FILING, case, self.account.address)
        return case, sealing.seal(filing, self.identity.sealing_key, context)

    @contextmanager
    def _noted(self, case: str, model: str | None, contests: str | None) -> Iterator[None]:
        """Note a case before it is sent, so that no kill loses it. Only the judge's refusal takes it back."""
        note = self._home.cases / f"{case}.json"
        files.write(
            note, Docketed(case=case, filed=int(time.time()), model=model, contests=contests).to_bytes()
        )
        try:
            yield
        except (InvalidInput, Throttled, Unpaid):
            note.unlink()
            raise

    def view(self, case: str, seconds: float = 30) -> protocol.CaseState:
        path = f"/v1/cases/{case}"
        return protocol.CaseState.parse(
            self._send("GET", path, None, self._proof("GET", path, b""), seconds), "the case"
        )

    def answers(self, case: str) -> bytes:
        """Of a hearing on a tint, sealed to the key that its claim gave."""
        path = f"/v1/cases/{case}/answers"
        return self._send("GET", path, None, self._proof("GET", path, b""), most_bytes=limits.FILING_BYTES)

    def wait(self, case: str, progress: Callable[[str], None] = lambda _: None) -> protocol.CaseState:
        """Until the verdict, and then a little for its digest to reach the board."""
        moving, decided, pause = time.monotonic(), None, 0.05
        while True:
            try:
                state = self.view(case)
                trouble = state.note
            except Unavailable as error:
                state, trouble = None, str(error)
            if state and state.verdict:
                decided = decided or time.monotonic()
                if state.anchored or time.monotonic() - decided > _ANCHOR_SECONDS:
                    return state
            if not trouble:
                moving = time.monotonic()
            elif time.monotonic() - moving > _OUTAGE_SECONDS and not (state and state.state == "hearing"):
                raise Unavailable(
                    f"{one_line(trouble)}; the case is filed, so come back with `dawn case {case}`"
                )
            progress(one_line(trouble) or (state.state if state else ""))
            time.sleep(pause)
            pause = min(pause * 1.2, 2)

    def _proof(self, method: str, path: str, body: bytes, *parameters: str) -> str:
        from ledger import accounts

        action = protocol.action(method, path, *parameters)
        return accounts.prove(self.account, self.identity, action, sha256(body).digest())

    def _send(
        self,
        method: str,
        target: str,
        body: bytes | None = None,
        token: str = "",
        seconds: float = 30,
        retries: urllib3.Retry | bool = False,
        most_bytes: int = limits.REPLY_BYTES,
    ) -> bytes:
        url, headers = self.identity.url, {protocol.RULES_HEADER: str(RULES)}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        try:
            reply = self._pool.urlopen(
                method,
                url + target,
                body=body,
                headers=headers,
                timeout=seconds,
                retries=retries,
                redirect=False,
                preload_content=False,
            )
            content = reply.read(most_bytes)
        except urllib3.exceptions.HTTPError:
            raise Unavailable(f"the judge at {url} does not answer") from None
        if reply.status < 300:
            return content
        message = f"HTTP {reply.status}"
        with suppress(InvalidInput):
            message = one_line(protocol.Problem.parse(content, "").error)
        if reply.status == 429:
            raise Throttled(f"the judge says: {message}", retry_after(reply.headers.get("Retry-After", "60")))
        kind: type[DawnError] = _ERRORS.get(reply.status, Unavailable)
        raise kind(f"the judge says: {message}")


def join(home: Home, judge_file: Path, rpc: str | None = None, max_fee: float | None = None) -> Identity:
    """Pin a judge, and use its board."""
    from ledger import accounts
    from ledger.board import Board, Chain

    identity = files.read(judge_file, Identity)
    known = files.read(home.chain, Chain) if home.chain.exists() else None
    if known and (known.chain_id, known.contract) != (identity.chain_id, identity.contract):
        raise InvalidInput(f"{home.path} belongs to another board: use another --home")
    node = rpc or identity.development_rpc or (known.rpc if known else None)
    if node is None:
        raise InvalidInput(f"give --rpc with the URL of a node of chain {identity.chain_id}")
    if max_fee is not None and not 0 < max_fee < 1e9:
        raise InvalidInput("the most to pay for gas must be a positive number of gwei")
    chain = Chain(
        rpc=node,
        chain_id=identity.chain_id,
        contract=identity.contract,
        confirmations=identity.confirmations,
        finalized=identity.finalized,
        max_fee=max_fee or (known.max_fee if known else limits.FEE_GWEI),
        development=identity.development_rpc is not None,
    )
    Board(chain).check()
    JudgeClient(home, identity).attest()
    accounts.load_or_create(home.account)
    files.write(home.chain, chain.to_bytes())
    files.write(home.judge, identity.as_file())
    return identity
