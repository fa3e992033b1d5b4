"""A toy kind of output and a toy scheme. `register` is all that the product is told of them."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
import onnx

from dawn import outputs
from dawn.filings import Claim, Exhibits
from dawn.inference import notes
from dawn.outputs.vectors import Vectors
from dawn.schemes import registry
from dawn.schemes.interview import Interview
from dawn.schemes.replay import Explanation
from dawn.schemes.scheme import Result, Scheme, choice_charge
from dawn.schemes.tint import kinds
from dawn.schemes.tint.embedding import views
from dawn.schemes.tint.output_tint import OutputTint
from dawn.schemes.transcript import Recording, Transcript
from victim_api import schemes
from victim_api.owner_scheme import OwnerScheme, ReadyClaim


@dataclass(frozen=True)
class Prices(Vectors):
    """Positive numbers, which are compared by their logarithms."""

    forms = ("prices",)

    def normalised(self, rows):
        return np.log(np.maximum(rows, 1e-30), dtype=float)


@dataclass(frozen=True)
class PriceCost:
    rows: int
    change: float

    def measures(self):
        return {"change": self.change}

    def report(self, labels):
        return [f"Prices change by {self.change:.1%} in the mean."]


class PriceTint(OutputTint):
    """Each price is multiplied by a factor near 1."""

    views = views

    def answer_features(self, graph, scores, form):
        return graph("Log", scores)

    def shift(self, graph, scores, features, weights, terms, width):
        return graph("MatMul", features, weights)

    def shifted(self, graph, scores, shift, form, floor):
        return graph("Mul", scores, graph("Exp", shift))

    def dimensions(self, width):
        return 60

    def with_strength(self, terms, options, lesson, practice):
        return terms.model_copy(update={"strength": 0.05})

    def cost(self, plain, served, truth, terms):
        return PriceCost(len(plain), float(np.abs(served - plain).mean()))


def price_model(seed):
    from experiments.digits import onnx_of

    nodes = [
        onnx.helper.make_node("MatMul", ["input", "w"], ["logs"]),
        onnx.helper.make_node("Exp", ["logs"], ["scores"]),
    ]
    weights = np.random.default_rng(seed).normal(0, 0.2, (64, 12)).astype(np.float32)
    notes.add(
        proto := onnx.load_model_from_string(onnx_of(nodes, {"w": weights}, [64], 12)),
        notes.Notes(kind="prices"),
    )
    return proto.SerializeToString()


@dataclass(frozen=True)
class Shifted:
    """Both the protection that a gateway applies, and the report that an owner gets."""

    amount: float

    def apply(self, client, rows, values):
        return values + self.amount

    def measures(self):
        return {"shift": self.amount}


class Shift(Scheme):
    """Adds a large number to every score, and convicts whoever does the same. It proves nothing."""

    name, number, claim_type = "shift", 9, Claim
    steps = {"shifted": "The scores are shifted."}
    words = replace(registry.named("tint").words, titles={"shifted": "Shifted"})

    def protection(self, gateway):
        return (kept := gateway.kept(self.name)) and Shifted(float(kept))

    def hear(self, case):
        interview = Interview(case.opening.suspect, case.card, case.exhibits.inputs, case.court)
        interview.begin()
        case.draft.facts.bits = -choice_charge(self.number, case.opening)
        if interview.ask(case.exhibits.inputs[0]).scores.min() < 900:
            return Result("not-demonstrated", "no shift")
        kept = Transcript(scheme=self.name, **Transcript.of(case.opening, case.card, case.registered))
        return Result(
            "demonstrated", "shifted", Recording(kept.to_bytes(), case.exhibits.inputs, b"model", {})
        )

    def explain(self, recording, replay, readings):
        return Explanation(gives_answers=True, is_in_model=True)


class ShiftOwner(OwnerScheme):
    name = "shift"

    def prepare(self, preparation):
        preparation.version.keep(self.name, b"%f" % preparation.options)
        return Shifted(preparation.options)

    def claim(self, party, version, accusation):
        if not version.has(self.name):
            return None
        document = Claim(
            **version.opening(False), scheme=self.name, grade="witnessed", suspect=accusation.suspect
        )
        return ReadyClaim(document, Exhibits(version.file(), b"", version.card.input_kind.examples(2)))


def register():
    """Closing the result takes them out again."""
    undo = ExitStack()
    for listed, entry in ((outputs.KINDS, Prices), (kinds.TINTS, PriceTint())):
        listed["prices"] = entry
        undo.callback(listed.pop, "prices")
    for listed, entry in ((registry.SCHEMES, Shift()), (schemes.OWNER_SCHEMES, ShiftOwner())):
        listed.insert(0, entry)
        undo.callback(listed.remove, entry)
    return undo
