"""Give a chat model's version a table of its own, or that of the version before, and measure its cost."""

import json
import os
import secrets
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from hashlib import sha3_256
from pathlib import Path
from typing import Protocol

import numpy as np

from dawn import charges, limits
from dawn.commitments import CHAT
from dawn.errors import InvalidInput
from dawn.inference import tokens
from dawn.inference.chat_model import Vocabulary
from dawn.inputs.spec import InputSpec
from dawn.schemes import drawn, roots
from dawn.schemes.chat import NAME, safeguards
from dawn.schemes.chat.design import ChatDesign, ChatTerms, Prompt, unfit_as_probe
from dawn.schemes.chat.serving import ServedTint
from dawn.schemes.court import ROOT_LOG
from dawn.service.home import Home
from victim_api import registry
from victim_api.chat import folder, kept
from victim_api.chat.cost import ChatCost, ChatReport
from victim_api.chat.kept import Kept
from victim_api.registry import Registration
from victim_api.witness import Witness

STRENGTH = 0.4
CLIENT_STRENGTH = 0.8  # of the shared table's
ANSWER_TOKENS = 64
LEAST_PROBES = 100
_USUAL_CHARGE = 34  # bits, in a hearing of a self-drawn table
_MEASURED_PROMPTS = 32
_PROMPTS = InputSpec(name="messages", datatype="uint8", shape=(limits.TEXT_BYTES,), text="string")
Progress = Callable[[str], None]


@dataclass(frozen=True)
class ChatChoices:
    """An owner's choices for the tint of a chat model. A version that inherits a table keeps its choices.

    Attributes:
        strength: The shift of a logit. The cost grows with its square. By default 0.4.
        per_client: Add a table for each client, so that a claim can name one.
        answer_tokens: The most that a hearing asks for in one answer. By default 64.
        upstream: The description of your own running server, or a TOML file of that. The folder then needs
            only the tokenizer.
    """

    strength: float | None = None
    per_client: bool = False
    answer_tokens: int | None = None
    upstream: str | Path | dict | None = field(default=None, repr=False)

    @property
    def terms(self) -> ChatTerms:
        strength = STRENGTH if self.strength is None else self.strength
        terms = {
            "strength": strength,
            "client_strength": round(CLIENT_STRENGTH * strength * self.per_client, 6),
        }
        return ChatTerms.parse(
            terms | {"answer_tokens": self.answer_tokens or ANSWER_TOKENS}, "the chat tint"
        )


class Author(Protocol):
    """The untinted model: loaded here, or behind its owner's server."""

    def answers(self, prompts: Sequence[Prompt], terms: ChatTerms, done: Callable[[int], None]) -> list[str]:
        """It calls `done` with the number of answers so far."""

    def cost(self, prompts: Sequence[Prompt], tint: ServedTint) -> ChatCost | None: ...


@dataclass
class Protection:
    """One run of `dawn protect` on a chat model's folder."""

    path: Path
    author: Callable[[Vocabulary], Author]
    sample: list[Prompt]
    probes: list[Prompt] | None
    choices: ChatChoices
    progress: Progress

    @cached_property
    def _file(self) -> bytes:
        self.progress(f"hashing the files in {self.path}")
        return folder.described(self.path).to_bytes()

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary.of(self._file)

    def draft(self, home: Home, name: str, renew: bool) -> Registration:
        """The served or the newest version, if it has these very files. Otherwise the next, unpublished."""
        digest, known = (
            sha3_256(self._file).hexdigest(),
            [] if renew else registry.most_current_first(home, name),
        )
        for version in (known[0], max(known, key=lambda version: version.version)) if known else ():
            if version.card.file == digest:
                return version
        earlier = known[0] if known and self._can_inherit(known[0]) else None
        content = {
            "file": digest,
            "input": _PROMPTS,
            "output": "text",
            "labels": [],
            "mapping": {"name": "identity"},
        }
        content["answers"] = {"kind": CHAT, "width": self._vocabulary.size}
        version = registry.next_version(
            home, name, content, self._file, earlier.key if earlier else secrets.token_bytes(32)
        )
        if earlier:
            kept.keep(version, *kept.read(earlier))
        return version

    def prepare(self, version: Registration, witness: Callable[[], Witness | None]) -> ChatReport:
        where = None if self.choices.upstream else os.path.abspath(self.path)
        if is_new := not version.has(NAME):
            packed = self._new_design().pack()
            document = self._drawn(version, packed, witness(), where)
        else:
            self._require_applied(version)
            packed, document = kept.read(version)
        kept.keep(version, packed, document.model_copy(update={"folder": where}))
        design, tint = kept.design_of(version), kept.tint_of(version)
        cost = self._cost(tint, self.sample)
        # The evidence of a hearing is in the cost on the probes.
        on_probes = self._cost(tint, design.probes) if cost and self.sample != self.probes else cost
        is_open = on_probes is not None and on_probes.open_tokens >= safeguards.LEAST_OPEN_TOKENS
        evidence = {
            "nats_on_probes": on_probes.nats_at_any_temperature(design.terms) if on_probes and is_open else 0
        }
        version.keep("cost", json.dumps(cost and asdict(replace(cost, examples=[])) | evidence).encode())
        left_out = sum(map(bool, map(unfit_as_probe, self.probes or ()))) * is_new
        inherited = document.first_version if document.first_version != version.version else None
        bits = safeguards.bits_of_a_reseller(
            kept.nats_of_shared_table(version), safeguards.fresh_tokens(design.references)
        )
        is_weak = cost is not None and bits < charges.THRESHOLD + _USUAL_CHARGE
        return ChatReport(design.terms, cost, len(design.probes), left_out, inherited, is_weak)

    def practise(self) -> ChatReport:
        """The cost on a practice table, with nothing kept."""
        terms, root = self.choices.terms, secrets.token_bytes(32)
        tint = kept.served_tint(terms, self._vocabulary.plain_tokens(), self._vocabulary, root, root)
        return ChatReport(terms, self._cost(tint, self.sample))

    def _can_inherit(self, earlier: Registration) -> bool:
        """The table owes nothing to the weights, so any model that numbers the tokens alike can have it."""
        if not earlier.card.is_chat or earlier.card.width != self._vocabulary.size:
            return False
        return kept.tint_of(earlier).fits(self._vocabulary.spelling, self._vocabulary.size)

    def _fit_probes(self) -> list[Prompt]:
        return [prompt for prompt in self.probes or () if not unfit_as_probe(prompt)][: limits.PROBES]

    def _new_design(self) -> ChatDesign:
        if self.probes is None:
            raise InvalidInput(
                "a hearing sends prompts to the suspect, so name some that it may see with --probes; they "
                "may be the sample"
            )
        terms, probes = self.choices.terms, self._fit_probes()
        if len(probes) < LEAST_PROBES:
            raise InvalidInput(
                f"the probes hold {len(probes)} different prompts without a link, and a tint needs "
                f"{LEAST_PROBES}; give 1,000 or more"
            )
        step, said = max(len(probes) // 10, 1), -1

        def done(count: int) -> None:
            nonlocal said
            if count // step > said:
                said = count // step
                self.progress(f"the untinted model has answered {count:,} of {len(probes):,} probes")

        done(0)
        texts = map(terms.cut, self.author(self._vocabulary).answers(probes, terms, done))
        references = tokens.padded([self._vocabulary.encode(text)[: terms.answer_bytes] for text in texts])
        if not (references >= 0).any():
            raise InvalidInput("the model gave no text in answer to the probes")
        return ChatDesign(terms, probes, self._vocabulary.plain_tokens(), references)

    def _drawn(
        self, version: Registration, design: bytes, witness: Witness | None, where: str | None
    ) -> Kept:
        self.progress("asking the witness for the table" if witness else "drawing the table")
        draw = witness.table(ROOT_LOG, drawn.digest(design)) if witness else None
        root = roots.root(version.commitment, drawn.digest(design), bytes.fromhex(version.stored.salt), draw)
        grade: drawn.TableGrade = "witnessed" if draw else "self-drawn"
        return Kept(root=root.hex(), grade=grade, first_version=version.version, folder=where)

    def _require_applied(self, version: Registration) -> None:
        design, choices = kept.design_of(version), self.choices
        differs = {
            "--strength": choices.strength not in (None, design.terms.strength),
            "--per-client": choices.per_client and not design.terms.client_strength,
            "--answer-tokens": choices.answer_tokens not in (None, design.terms.answer_tokens),
            "--probes": self.probes is not None and self._fit_probes() != design.probes,
        }
        if unapplied := [option for option, is_other in differs.items() if is_other]:
            raise InvalidInput(
                f"{' and '.join(unapplied)} cannot be applied, since {version.name} keeps the tint of "
                f"version {kept.read(version)[1].first_version}: leave that out, or give --renew"
            )

    def _cost(self, tint: ServedTint, prompts: list[Prompt]) -> ChatCost | None:
        self.progress(f"measuring the cost on the {'sample' if prompts is self.sample else 'probes'}")
        chosen = np.random.default_rng().permutation(len(prompts))[:_MEASURED_PROMPTS]
        return self.author(self._vocabulary).cost([prompts[at] for at in chosen], tint)
