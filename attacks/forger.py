"""A dishonest claimant, who writes its triggers by hand and shows the judge what it likes."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dawn import commitments, merkle
from dawn.filings import Claim, Exhibits
from dawn.inference.suspect import Suspect
from dawn.outputs.answers import log_probabilities
from dawn.protocol import DrawRequest
from dawn.schemes.marks import marking
from dawn.schemes.marks.claim import MarksClaim, Registered, Watermark
from dawn.schemes.marks.records import commit_trigger, drawn_class, new_record, record_type
from dawn.service.home import Home
from ledger.board import Board
from victim_api import registry
from victim_api.judge_client import JudgeClient

CLIENT = bytes(16)
Filing = tuple[Claim, Exhibits]


@dataclass(frozen=True)
class Forger:
    owner: str
    card: str
    salt: bytes
    key: bytes
    file: bytes
    model: Callable[[np.ndarray], np.ndarray]
    ask_witness: Callable[[bytes, list[bytes]], list[bytes]]  # a client and commitments, to draws
    commit_root: Callable[[bytes, int], object]  # a root and its count, onto the board

    @property
    def commitment(self) -> bytes:
        return commitments.commit_model(self.owner, self.salt, self.card.encode())

    def records(self, rows: np.ndarray, client: bytes = CLIENT, shown: int | None = None) -> np.ndarray:
        """The records that an honest gateway would write."""
        scores = log_probabilities(self.model(rows))
        made = (new_record(client, row.tobytes(), own, shown) for row, own in zip(rows, scores, strict=True))
        return np.frombuffer(
            bytearray().join(record.tobytes() for record in made), record_type(scores.shape[1])
        )

    def draw(self, records: np.ndarray) -> np.ndarray:
        """Log one client's records with the witness. Returns the drawn classes."""
        hashed, client, draws = self._hashed(records), records["client"][0].tobytes(), []
        for at in range(0, len(hashed), 1000):
            draws += self.ask_witness(client, hashed[at : at + 1000])
        return np.array(list(map(drawn_class, records, draws)))

    def witnessed(
        self, suspect: Suspect, records: np.ndarray, rows: np.ndarray, pooled: bool = False
    ) -> Filing:
        clients = [] if pooled else sorted({client.hex() for client in records["client"].tolist()})
        claim = MarksClaim(
            card=self.card,
            salt=self.salt.hex(),
            grade="witnessed",
            suspect=suspect,
            sweep=False,
            clients=clients,
            pooled=pooled,
        )
        return claim, Exhibits(self.file, records.tobytes(), rows)

    def key_draws(self, rows: np.ndarray) -> np.ndarray:
        """The classes that the committed key draws, which its holder can work out beforehand."""
        draws = (marking.self_attested_draw(self.key, row.tobytes()) for row in rows)
        return np.array(list(map(drawn_class, self.records(rows), draws)))

    def variants_that_draw(self, rows: np.ndarray, wanted: Sequence[int] | np.ndarray) -> np.ndarray:
        """Variants of the rows, too close to tell apart, for which the committed key draws these classes."""
        rows = rows.copy()
        for row, record, label in zip(rows, self.records(rows), wanted, strict=True):
            if label not in record["candidates"]:
                raise ValueError("the forger's own model gives the wanted class, so no draw can")
            while drawn_class(record, marking.self_attested_draw(self.key, row.tobytes())) != label:
                row.flat[0] += 1e-6
        return rows

    def self_attested(
        self, suspect: Suspect, rows: np.ndarray, records: np.ndarray | None = None, others: int = 0
    ) -> Filing:
        """Commit these triggers as one watermark, beside so many other clients'."""
        records, salt = self.records(rows) if records is None else records, secrets.token_bytes(32)
        leaf = commitments.commit_watermark(self.owner, salt, CLIENT, self._hashed(records))
        tree = merkle.Tree([leaf, *(secrets.token_bytes(32) for _ in range(others))])
        self.commit_root(tree.root, tree.size)
        watermark = Watermark(client=CLIENT.hex(), index=0, proof=[node.hex() for node in tree.proof(0)])
        claim = MarksClaim(
            card=self.card,
            salt=self.salt.hex(),
            key=self.key.hex(),
            grade="self-attested",
            suspect=suspect,
            sweep=False,
            registered=Registered(root=tree.root.hex(), salt=salt.hex(), watermarks=[watermark]),
        )
        return claim, Exhibits(self.file, records.tobytes(), rows)

    def _hashed(self, records: np.ndarray) -> list[bytes]:
        model = self.commitment
        return [commit_trigger(self.owner, model, record.tobytes()) for record in records]


def witness_of(judge: JudgeClient, token: str) -> Callable[[bytes, list[bytes]], list[bytes]]:
    """A real judge's draws, for the model that this token is enrolled for."""

    def ask(client: bytes, hashed: list[bytes]) -> list[bytes]:
        request = DrawRequest(client=client.hex(), commitments=[commitment.hex() for commitment in hashed])
        return [bytes.fromhex(draw.seed) for draw in judge.draw(token, request).draws]

    return ask


def at_home(home: Home, name: str | None = None) -> Forger:
    """A forger with a really registered model, on the real board and witness."""
    registration, judge, board = registry.current(home, name), JudgeClient(home), Board.of(home)
    stored, model, token = registration.stored, registration.commitment, secrets.token_hex(32)
    judge.enrol(model, token)
    commit_root = partial(board.commit_watermarks, judge.account, model)
    salt = bytes.fromhex(stored.salt)
    return Forger(
        stored.owner,
        stored.card,
        salt,
        registration.key,
        registration.file(),
        registration.model(),
        witness_of(judge, token),
        commit_root,
    )
