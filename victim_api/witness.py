"""A registered version's link to the witness. Asking again is safe, so a lost reply leaves no gap."""

from dataclasses import dataclass, field
from typing import Protocol

from dawn import envelopes, keyed, protocol
from dawn.commitments import commit_table
from dawn.errors import DawnError, Throttled, Unauthorized, Unavailable
from victim_api.registry import Registration

SECONDS = 2.0  # that an answer may wait for each of two tries
_PAST_THE_END = 10**14


class Judge(Protocol):
    """What a gateway needs of the judge's client."""

    @property
    def signing_key(self) -> str: ...

    def enrol(self, model: bytes, token: str, seconds: float) -> None: ...

    def draw(self, token: str, request: protocol.DrawRequest, seconds: float) -> protocol.Draws: ...

    def read_log(self, token: str, start: int, seconds: float) -> protocol.LogPage: ...


@dataclass(frozen=True)
class Receipt:
    value: bytes = field(repr=False)
    position: int
    signature: bytes


class Witness:
    def __init__(self, judge: Judge, registration: Registration) -> None:
        self._judge, self._registration = judge, registration
        self.trouble = "not enrolled yet"  # while there is any, no new trigger is made

    def reconnect(self) -> None:
        if self.trouble:
            model = self._registration.commitment
            try:
                self._judge.enrol(model, self._token(model), 2 * SECONDS)
            except DawnError as error:
                self.trouble = str(error)
                raise Unavailable(f"the witness is down: {error}") from None
            self.trouble = ""

    def table(self, log: bytes, content: bytes) -> bytes:
        """The one draw of a log of its own. Raises Throttled or Unavailable."""
        self.reconnect()
        stored, model = self._registration.stored, self._registration.commitment
        hashed = commit_table(stored.owner, bytes.fromhex(stored.salt), model, content, log)
        return self._draw(model, log, [hashed])[0][0].value

    def _draw(self, model: bytes, client: bytes, hashed: list[bytes]) -> tuple[list[Receipt], float]:
        owner, key = self._registration.stored.owner, self._judge.signing_key
        request = protocol.DrawRequest(client=client.hex(), commitments=[digest.hex() for digest in hashed])
        try:
            reply = self._judge.draw(self._token(model), request, SECONDS)
            drawn = []
            for commitment, draw in zip(hashed, reply.draws, strict=False):
                value, signature = bytes.fromhex(draw.seed), bytes.fromhex(draw.receipt)
                receipt = protocol.receipt(owner, model, client, commitment, draw.position, value)
                if envelopes.is_signed(key, protocol.RECEIPT, receipt, signature):
                    drawn.append(Receipt(value, draw.position, signature))
            if len(drawn) != len(hashed):
                raise Unavailable("the witness's draws do not carry the pinned judge's signature")
        except Throttled:
            raise
        except DawnError as error:
            self.trouble = str(error)
            raise Unavailable(self.trouble) from None
        return drawn, reply.wait

    def log_length(self) -> int:
        return self._page(_PAST_THE_END).length

    def log(self, start: int, end: int) -> list[protocol.Logged]:
        logged: list[protocol.Logged] = []
        while start + len(logged) < end:
            if not (page := self._page(start + len(logged)).draws):
                raise Unavailable("the witness's log has grown shorter")
            logged += page
        return logged[: end - start]

    def _page(self, start: int) -> protocol.LogPage:
        model = self._registration.commitment
        try:
            return self._judge.read_log(self._token(model), start, 5 * SECONDS)
        except Unauthorized:  # no gateway has enrolled this version, so it has no draws
            return protocol.LogPage(length=0, draws=[])

    def _token(self, model: bytes) -> str:
        judge = bytes.fromhex(self._judge.signing_key)
        return keyed.derive(self._registration.key, "witness", judge + model).hex()
