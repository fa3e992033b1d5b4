"""A simulated court: the judge's own rules and witness in one process, for thousands of trials.

The witness's database is in memory, the board is a dictionary, and the suspect a function.
"""

import itertools
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha3_256, sha256
from typing import Any

import numpy as np
from onnx import helper

from attacks.forger import Filing, Forger
from dawn import commitments, inputs, outputs, protocol
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput, Unavailable
from dawn.filings import Exhibits, Opening
from dawn.inference.formats import openai_chat
from dawn.inference.formats.common import read_json, write_json
from dawn.inference.formats.wire import Payload
from dawn.inference.model import Model, hidden_layer, tokenizer_of
from dawn.inference.remote import Remote
from dawn.inference.suspect import Suspect
from dawn.inference.suspect_file import SuspectFile
from dawn.inputs.mapping import MappingSpec
from dawn.inputs.spec import InputSpec, Scale
from dawn.outputs.answers import Answers
from dawn.outputs.kind import OutputSpec
from dawn.schemes import transcript
from dawn.schemes.court import Asked, Classifier, Loaded, Terms, in_turn
from dawn.service.database import IN_MEMORY
from dawn.symmetry.seeds import Seed
from dawn.verdict import Entry, Finding
from judge import schema
from judge.isolation import model_host
from judge.keys import Keys
from judge.rules.contest import contest
from judge.rules.hearing import hear
from judge.witness import Witness

SUSPECT = Suspect(url="https://suspect.example", model="suspect")
Api = Callable[[np.ndarray], np.ndarray]  # rows to scores or labels
_IDENTITY = MappingSpec(name="identity")


@dataclass(frozen=True)
class JsonApi:
    """A suspect that gets the very requests of a hearing. It raises InvalidInput to refuse one."""

    respond: Callable[[Any], Any]  # from the JSON of a request to that of its reply

    def __call__(self, request: Any) -> Any:
        return self.respond(request)

    def caller(self, suspect: Suspect, expected: OutputSpec, sent: InputSpec | None) -> Remote:
        def send(path: str, payload: Payload | None = None) -> Payload:
            return write_json(self(read_json(payload.body, object)) if payload else {})

        remote = Remote(suspect, expected=expected, sent=sent)
        remote.send = send  # type: ignore[method-assign]
        return remote


class SimulatedCourt:
    def __init__(self, seed: int | None = None) -> None:
        """A random `seed` fixes every key, salt and draw, so that a study can be repeated."""
        self._database, self.keys = schema.connect(IN_MEMORY), Keys.in_memory()
        self.random = random.SystemRandom() if seed is None else random.Random(seed)
        self.witness = Witness(self._database, self.keys, 10**9, randomness=self.random.randbytes)
        self.board: dict[tuple[str, bytes], Entry] = {}
        self.shadows: list[Classifier] = []
        self.reference: np.ndarray | None = None
        self.secret = seed  # fixes the judge's noise, order and decoys
        self.board_ahead = 0  # seconds, by which a trial lets time pass on the board
        self.sealed_answers = b""  # of the last hearing on a tint
        self.hidden_layers: dict[bytes, Classifier] = {}  # of models that have no file
        self._order = itertools.count(1)
        self._models: dict[bytes, Classifier] = {}

    def reset(self) -> None:
        """A judge who has seen nobody yet, and so charges least."""
        self.board.clear()
        self.board_ahead = 0
        with self._database.write(durable=False) as db:
            for table in schema.metadata.sorted_tables:
                db.execute(table.delete())

    def forget_hearings(self) -> None:
        """So that the next one is charged as a first."""
        with self._database.write(durable=False) as db:
            db.execute(schema.hearings.delete())

    def post(self, sender: str, commitment: bytes, model: bytes | None = None, count: int = 1) -> Entry:
        """Append a model's commitment, or watermarks for `model`."""
        order = next(self._order)
        entry = Entry(
            kind="watermarks" if model else "model",
            sender=sender,
            commitment=commitment.hex(),
            order=order,
            block=order,
            timestamp=int(time.time() + self.board_ahead),
            count=count,
            model=model.hex() if model else None,
        )
        return self.board.setdefault((sender, commitment), entry)

    def model(self, file: bytes) -> Classifier:
        if file not in self._models:
            self._models[file] = Model(file)
        return self._models[file]

    def register(
        self,
        file: bytes,
        scale: Scale | None = None,
        labels: Sequence[str] = (),
        mapping: MappingSpec = _IDENTITY,
        seed: Seed | None = None,
    ) -> Forger:
        model = self.model(file)
        assert isinstance(model, Model)
        spec = model.input.model_copy(update={"scale": scale})
        labels = labels or list(map(str, range(model.classes * model.output_kind.has_labels)))
        described = {"labels": labels, "answers": model.answers, "mapping": mapping}
        return self._register(file, seed, input=spec, output=model.output, **described)

    def register_function(
        self,
        predict: Classifier,
        spec: InputSpec,
        classes: int,
        mapping: MappingSpec,
        hidden: Classifier | None = None,
        answers: OutputSpec | None = None,
    ) -> Forger:
        """A model that has no file, which spares a study the export. Its default answers are scores."""
        graph = helper.make_graph([helper.make_node("Function", [], [])], str(len(self._models)), [], [])
        file = helper.make_model(graph).SerializeToString()  # a stand-in, for the checks that read a file
        self._models[file] = predict
        if hidden:
            self.hidden_layers[file] = hidden
        answers = answers or OutputSpec(width=classes)
        labels = list(map(str, range(classes * outputs.of(answers).has_labels)))
        described = {"labels": labels, "answers": answers}
        return self._register(file, None, input=spec, output="scores", mapping=mapping, **described)

    def _register(self, file: bytes, seed: Seed | None, **described: Any) -> Forger:
        salt, key, token, address = (self.random.randbytes(32) for _ in range(4))
        owner = seed.owner if seed else "0x" + address[:20].hex()
        card = ModelCard(
            file=sha3_256(file).hexdigest(),
            key=commitments.commit_key(owner, salt, key).hex(),
            seed=seed.commitment(salt).hex() if seed else None,
            **described,
        ).model_dump_json()
        commitment = commitments.commit_model(owner, salt, card.encode())
        self.post(owner, commitment)
        self.witness.enrol(owner, commitment, sha256(token.hex().encode()).digest())

        def ask_witness(client: bytes, hashed: list[bytes]) -> list[bytes]:
            request = protocol.DrawRequest(
                client=client.hex(), commitments=[digest.hex() for digest in hashed]
            )
            return [bytes.fromhex(draw.seed) for draw in self.witness.draw(token.hex(), request).draws]

        return Forger(
            owner,
            card,
            salt,
            key,
            file,
            model_host.not_run if ModelCard.parse(card, "the card").is_chat else self.model(file),
            ask_witness,
            lambda root, count: self.post(owner, root, commitment, count),
        )

    def hear(self, party: Forger, filing: Filing, api: Api, **terms: Any) -> tuple[Finding, bytes | None]:
        given = Terms(party=party.owner, model=party.commitment.hex(), **terms)
        return hear(*filing, given, _Sitting(self, party, api))

    def contest(
        self, party: Forger, opening: Opening, exhibits: Exhibits, heard: bytes, control: bool = True
    ) -> Finding:
        terms = Terms(party=party.owner, model=party.commitment.hex(), control=control)
        return contest(opening, exhibits, transcript.unpack(heard), terms, _Sitting(self, party, None))


class _Sitting:
    """The `Court` of one case."""

    def __init__(self, simulation: SimulatedCourt, party: Forger, api: Api | None) -> None:
        self._simulation, self._owner, self._model, self._api = simulation, party.owner, party.commitment, api
        self._suspect_file = b""
        self._asked: Callable[[np.ndarray], Answers] | None = None

    def model_entry(self) -> Entry | None:
        return self._simulation.board.get((self._owner, self._model))

    def design_entry(self, commitment: bytes) -> Entry | None:
        return self._simulation.board.get((self._owner, commitment))

    def watermarks_entry(self, root: bytes) -> Entry | None:
        return self._simulation.board.get((self._owner, root))

    def watermarks_total(self) -> int:
        own = (self._owner, self._model.hex())
        return sum(
            entry.count for entry in self._simulation.board.values() if (entry.sender, entry.model) == own
        )

    def draws(self) -> tuple[np.ndarray, Entry | None]:
        log = self._simulation.witness.pooled_log(self._owner, self._model)
        digest = sha256(log.tobytes()).digest()
        return log, self._simulation.post("0x" + "0" * 40, digest, self._model, len(log)) if len(
            log
        ) else None

    def draw_times(self) -> np.ndarray:
        return self._simulation.witness.draw_times(self._owner, self._model)

    def draws_of(self, model: bytes) -> tuple[np.ndarray, np.ndarray]:
        witness = self._simulation.witness
        return witness.pooled_log(self._owner, model), witness.draw_times(self._owner, model)

    def first_mark_at(self) -> float | None:
        return self._simulation.witness.first_mark_at(self._owner)

    def now(self) -> float:
        return time.time()

    def secret(self) -> int:
        return (
            self._simulation.random.getrandbits(128)
            if self._simulation.secret is None
            else self._simulation.secret
        )

    def count_hearing(self, logs: Sequence[bytes]) -> np.ndarray:
        return self._simulation.witness.count_hearing(self._owner, self._model, logs)

    def load(self, file: bytes, card: ModelCard) -> Loaded:
        if card.is_chat:
            return model_host.load(file, card)
        model, layer = self._simulation.model(file), card.mapping.layer
        hidden = self._simulation.hidden_layers.get(file)
        return Loaded(
            model,
            hidden or (hidden_layer(file, layer, card.output, card.input) if layer else model),
            tokenizer_of(model),
        )

    def dial(self, suspect: Suspect, expected: OutputSpec, sent: InputSpec | None) -> None:
        if self._api is None:
            raise AssertionError("a contest must not ask the API again")
        self._output, self._is_chat = suspect.reader(expected), suspect.format == openai_chat.NAME
        if suspect.is_file:
            self._asked = SuspectFile(self._suspect_file, suspect, expected, sent)
        elif isinstance(self._api, JsonApi):
            self._asked = self._api.caller(suspect, expected, sent)

    def hold_suspect(self, file: bytes) -> None:
        self._suspect_file = file

    def ask(self, row: np.ndarray) -> Answers:
        assert self._api is not None
        try:
            if self._asked:
                return self._asked(row[None])
            if self._is_chat:  # from the bytes of a question to those of a text
                return Answers([], self._api(row[None]), True)
            return self._output.read(self._api(row[None]), 1)
        except InvalidInput as error:
            raise Unavailable(str(error)) from None

    def ask_several(self, rows: Sequence[np.ndarray]) -> list[Asked]:
        return in_turn(self.ask, rows)

    def keep_answers(self, sealed: bytes) -> None:
        self._simulation.sealed_answers = sealed

    def shadow_files(self) -> list[bytes]:
        return []

    def shadows(self, card: ModelCard) -> list[Classifier]:
        return self._simulation.shadows

    def reference(self, spec: InputSpec) -> np.ndarray:
        return inputs.of(spec).empty() if self._simulation.reference is None else self._simulation.reference
