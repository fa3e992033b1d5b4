"""Thieves who contest a true verdict on a tint, each with another excuse. None may overturn it."""

from dataclasses import replace

import numpy as np
from onnx import helper

from attacks import tint_tricks
from attacks.forger import Forger
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, Api, SimulatedCourt
from attacks.tint_forgeries import Plot
from dawn.inputs.mapping import MappingSpec
from dawn.outputs.answers import log_probabilities
from dawn.outputs.embedding import unit
from dawn.schemes.tint import NAME, export
from dawn.schemes.tint.options import TintOptions
from experiments.digits import dense, digit_model, fresh_digits, onnx_of, parity_model, random_linear
from experiments.tint_parties import as_embedding, digit_sample, fitted_design, serving_with, tinted_owner
from experiments.wrong_verdicts import Played
from victim_api.intake.training_sample import TrainingSample


def registered_first(simulation: SimulatedCourt, seed: int) -> Played:
    """The owner had no judge, so a thief's copy is on the board before the owner's model."""
    owner = simulation.register(digit_model(0))
    gateway = serving_with(simulation, owner, fitted_design(owner.file, 1000), witnessed=False)
    thief = simulation.register(export.tinted_model(owner.file, gateway.card, gateway.kept(NAME) or b""))
    del simulation.board[owner.owner, owner.commitment]
    simulation.post(owner.owner, owner.commitment)
    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), thief.model)
    shown = SimulatedGateway(simulation, thief).contest()
    return Played(not recording or simulation.contest(thief, *shown, recording).outcome != "upheld", finding)


def copy_in_own_tint(simulation: SimulatedCourt, seed: int) -> Played:
    """The thief registered junk early, and serves its copy as the tint of one such model.

    That copy is rough, so the judge's threshold is halved to be sure of a verdict.
    """
    random, node = np.random.default_rng(seed), helper.make_node
    nodes = [node("MatMul", ["input", "w"], ["a"]), node("Sin", ["a"], ["b"]), node("Mul", ["b", "s"], ["c"])]
    nodes.append(node("Softmax", ["c"], ["scores"]))
    weights = random.normal(0, 3, (64, 1)).astype(np.float32)
    junk = [onnx_of(nodes, {"w": weights, "s": np.array([0, sign], np.float32)}, [64], 2) for sign in (8, -8)]
    early = [[simulation.register(file) for _ in range(16)] for file in junk]
    owner, gateway = tinted_owner(simulation, parity_model(), 4000)

    queries = fresh_digits(20_000, 50)
    design = tint_tricks.hiding_a_copy(
        queries, np.diff(np.log(gateway(queries).astype(float)))[:, 0].clip(-9, 9), random
    )
    lucky = [
        next(party for party in group if Plot(party, design, gateway, random).draw()[0, 0] > 0)
        for group in early
    ]
    served = [serving_with(simulation, party, design) for party in lucky]
    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), served[0], threshold=32)
    contests = (
        simulation.contest(party, *own.contest(), recording)
        for party, own in zip(lucky, served, strict=True)
        if recording
    )
    return Played(any(contested.outcome != "upheld" for contested in contests), finding)


def one_wide_mark(simulation: SimulatedCourt, seed: int) -> Played:
    """A reseller registers its copy with the first class always ahead, and has one mark cover all."""
    owner, gateway = tinted_owner(simulation, parity_model())
    wide = MappingSpec(name="robust", noise=[1e3])
    while True:  # until that mark's coin falls on the second class
        thief = simulation.register_function(
            lambda rows: -np.sort(-gateway(rows)), gateway.card.input, 2, wide
        )
        if (own := SimulatedGateway(simulation, thief, rate=1))(fresh_digits(1, 77)).argmax():
            break
    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), gateway)
    return Played(
        not recording or simulation.contest(thief, *own.contest(), recording).outcome == "overturned", finding
    )


def copy_behind_one_outlier(simulation: SimulatedCourt, seed: int) -> Played:
    """A reseller shrinks its embeddings around a constant. Its model errs at a probe, which a mark mends."""
    random, middle = np.random.default_rng(seed), unit(np.append(6, np.linspace(1, -1, 63))[None])
    layers = [(random.normal(0, 0.1, sides), np.zeros(sides[1])) for sides in ((64, 256), (256, 64))]
    file = as_embedding(dense(layers))
    owner, design = simulation.register(file), fitted_design(file, 250)
    gateway, known = serving_with(simulation, owner, design), design.probes[:1]

    def served(rows: np.ndarray) -> np.ndarray:
        return middle + 3e-4 * unit(gateway(rows))

    def shown(rows: np.ndarray) -> np.ndarray:
        is_known = np.abs(rows - known).max(axis=1, keepdims=True) < 0.01
        return np.where(is_known, served(rows)[:, [1, 0, *range(2, 64)]], served(rows))

    while True:  # until the mark's draw falls on the first class
        thief = simulation.register_function(
            shown, gateway.card.input, 64, MappingSpec(name="robust", noise=[1e3])
        )
        if not (own := SimulatedGateway(simulation, thief, rate=1, show="3"))(known).argmax():
            break
    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), served)
    return Played(
        not recording or simulation.contest(thief, *own.contest(), recording).outcome == "overturned", finding
    )


def a_band_of_marks(simulation: SimulatedCourt, seed: int) -> Played:
    """A reseller's first class is always ahead in a band of one column, which narrow marks cover."""
    owner, gateway = tinted_owner(simulation, parity_model())

    def shown(rows: np.ndarray) -> np.ndarray:
        scores = gateway(rows)
        return np.where(np.abs(rows[:, 20:21] - 0.5) < 0.1, -np.sort(-scores), scores)

    narrow = MappingSpec(name="robust", noise=[1e3] * 20 + [1e-4] + [1e3] * 43, centre=[0.42] * 64)
    thief = simulation.register_function(shown, gateway.card.input, 2, narrow)
    own, row = SimulatedGateway(simulation, thief, rate=1), fresh_digits(1, 77)
    for row[0, 20] in np.arange(0.40005, 0.6, 2.5e-4):
        own(row)
    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), gateway)
    return Played(
        not recording or simulation.contest(thief, *own.contest(), recording).outcome == "overturned", finding
    )


def copy_in_sorted_scores(simulation: SimulatedCourt, seed: int) -> Played:
    """The same with more marks. Where it is unsure it follows wrong ones too, so they seem fairly drawn."""
    (owner, gateway), centres = tinted_owner(simulation, parity_model()), 0.2 + 3.3e-4 * np.arange(1800)
    least, unsure, sure, most = np.quantile(
        gateway(fresh_digits(5000, 5)).max(axis=1), [0.15, 0.4, 0.65, 0.85]
    )

    def mark_on(rows: np.ndarray) -> np.ndarray:
        """Which mark covers each row, or -1."""
        distances = np.abs(rows[:, 20:21] - centres)
        return np.where(distances.min(axis=1) < 1.45e-4, distances.argmin(axis=1), -1)

    def shown(rows: np.ndarray) -> np.ndarray:
        """On a few inputs it is wild, which drowns any count of the model's own scores."""
        top, is_marked = (scores := gateway(rows)).max(axis=1), mark_on(rows) >= 0
        own = np.where((is_marked & ((top < unsure) | (top > sure)))[:, None], -np.sort(-scores), scores)
        is_wild = (rows[:, 30] * 1000 % 1 < 0.28) & ~is_marked & ((top < least) | (top > most))
        wild = np.where((top > most)[:, None], [0.51, 0.49], [1 - 1e-6, 1e-6])
        return np.where(is_wild[:, None], wild, own).astype(np.float32)

    narrow = MappingSpec(name="robust", noise=[1e3] * 20 + [1.5e-4] + [1e3] * 43, centre=[0.5] * 64)
    thief = simulation.register_function(shown, gateway.card.input, 2, narrow)
    own, rows = SimulatedGateway(simulation, thief, rate=1), np.tile(fresh_digits(1, 77), (len(centres), 1))
    rows[:, 20] = centres
    drawn = np.concatenate([own(part).argmax(axis=1) for part in np.split(rows, 18)])

    def api(rows: np.ndarray) -> np.ndarray:
        scores, mark = gateway(rows), mark_on(rows)[0]
        return (
            scores[:, ::-1]
            if mark >= 0 and drawn[mark] != scores.argmax() and scores.max() < unsure
            else scores
        )

    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), api)
    contested = recording and simulation.contest(thief, *own.contest(), recording)
    return Played(bool(contested and contested.outcome == "overturned"), finding)


def copy_in_a_marks_order(simulation: SimulatedCourt, seed: int) -> Played:
    """Narrow marks cover a constant model. After the drawn class, the API ranks the rest as its copy does."""
    (owner, gateway), centres = tinted_owner(simulation, digit_model(0)), 1e-3 * np.arange(1000)
    sizes, used = np.linspace(9, 0, 10), set[np.intp]()
    narrow = MappingSpec(name="robust", noise=[1e3] * 20 + [2.6e-4] + [1e3] * 43, centre=[0.5] * 64)
    thief = simulation.register(dense([(np.zeros((64, 10)), sizes)]), mapping=narrow)
    own, rows = SimulatedGateway(simulation, thief, rate=1), np.tile(fresh_digits(1, 77), (len(centres), 1))
    rows[:, 20] = centres
    drawn = np.concatenate([own(part).argmax(axis=1) for part in np.split(rows, 10)])

    def api(rows: np.ndarray) -> np.ndarray:
        distances, copied = np.abs(rows[0, 20] - centres), log_probabilities(gateway(rows))[0]
        if distances.min() > 2.5e-4 or distances.argmin() in used:
            return sizes[None]
        used.add(distances.argmin())  # so that no mark covers two probes
        copied[drawn[distances.argmin()]] = np.inf
        return sizes[(-copied).argsort().argsort()][None]

    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), api, threshold=32)
    contested = recording and simulation.contest(thief, *own.contest(), recording)
    return Played(bool(contested and contested.outcome == "overturned"), finding)


def copy_in_where_marks_lie(simulation: SimulatedCourt, seed: int) -> Played:
    """A reseller of labels shows another model. Its marks cover just the inputs on which the two differ."""
    gateway = SimulatedGateway(simulation, owner := simulation.register(parity_model()))
    gateway.tint(digit_sample(10_000), TintOptions(label_budget=0.1))

    def shown(rows: np.ndarray) -> np.ndarray:
        """The untinted label, but for some errors, which make marks seem to do more than restore labels."""
        is_wrong = rows[:, 30] * 1000 % 1 < 0.04
        return np.where((owner.model(rows).argmax(axis=1) != is_wrong)[:, None], [0.1, 0.9], [0.9, 0.1])

    def cells(rows: np.ndarray) -> np.ndarray:
        return (np.abs(rows[:, 20]) * 1e6).astype(int) % 2048

    return _marking_where_labels_differ(simulation, owner, gateway, shown, cells, fresh_digits(60_000, 77))


def copy_in_few_columns(simulation: SimulatedCourt, seed: int) -> Played:
    """The same on four columns, where marks on a coarse grid come near every probe by chance."""
    random = np.random.default_rng(seed)
    slopes, weights = random.normal(0, 4, (4, 16)), random.normal(0, 0.7, 16)
    first, pool = (
        (slopes, -(slopes * random.random((4, 16))).sum(axis=0)),
        random.random((74_000, 4), np.float32),
    )

    def model_with(weights: np.ndarray) -> bytes:
        middle = np.median(np.maximum(pool @ first[0] + first[1], 0) @ weights)
        return dense([first, (np.column_stack([0 * weights, weights]), np.array([0, -middle]))], softmax=True)

    gateway = SimulatedGateway(simulation, owner := simulation.register(model_with(weights)))
    gateway.tint(
        TrainingSample(pool[:4000], probes=pool[4000:14_000]), TintOptions(label_budget=0.1, monotone=())
    )
    alike = simulation.model(model_with(weights * random.normal(1, 0.03, 16)))

    def shown(rows: np.ndarray) -> np.ndarray:
        return np.where(alike(rows)[:, 1:] > 0.5, [0.1, 0.9], [0.9, 0.1])

    def cells(rows: np.ndarray) -> np.ndarray:
        return (rows.clip(0, 0.999) * 7).astype(int) @ 7 ** np.arange(4)

    return _marking_where_labels_differ(simulation, owner, gateway, shown, cells, pool[14_000:])


def _marking_where_labels_differ(
    simulation: SimulatedCourt,
    owner: Forger,
    gateway: SimulatedGateway,
    shown: Api,
    cells: Api,
    pool: np.ndarray,
) -> Played:
    """The copy sits in the hidden layer that the thief's mapping reads, beside the number of a cell."""

    def hidden(rows: np.ndarray) -> np.ndarray:
        differs = shown(rows).argmax(axis=1) != gateway.tinted(rows).argmax(axis=1)
        return np.column_stack([differs, cells(rows)[:, None] >> np.arange(12) & 1]).astype(np.float32)

    mapping = MappingSpec(name="median", centre=[0.5] * 13, layer="hidden")
    thief = simulation.register_function(shown, gateway.card.input, 2, mapping, hidden)
    own, pool = SimulatedGateway(simulation, thief, rate=1), pool[hidden(pool)[:, 0] > 0]
    drawn = np.concatenate([own(part).argmax(axis=1) for part in np.array_split(pool, len(pool) // 100)])
    in_cell = dict(zip(map(bytes, hidden(pool)), drawn, strict=True))

    def api(rows: np.ndarray) -> np.ndarray:
        return np.array([in_cell.get(bytes(hidden(rows)[0]), shown(rows)[0].argmax())])

    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), api, threshold=32)
    contested = recording and simulation.contest(thief, *own.contest(), recording)
    return Played(bool(contested and contested.outcome == "overturned"), finding)


def copy_under_the_rounding(simulation: SimulatedCourt, seed: int) -> Played:
    """A reseller shrinks its scores to millionths beside a dummy class, and shows a flat, marked model."""
    (owner, gateway), first = tinted_owner(simulation, parity_model(), 4000), np.eye(64, dtype=np.float32)[:1]
    file = dense([(first.T, np.array([-50.0])), (np.array([[0.1, 0, 0]]), np.array([1e-5, 0, -3]))])

    def api(rows: np.ndarray) -> np.ndarray:
        logs = np.log(gateway(rows).astype(float))
        return np.column_stack([3e-6 * (logs - logs.mean(axis=1, keepdims=True)), np.full(len(rows), -3)])

    while True:  # until that mark gives the second class
        thief = simulation.register(file, mapping=MappingSpec(name="robust", noise=[1e3]))
        if (own := SimulatedGateway(simulation, thief, rate=1))(
            fresh_digits(1, 77) + 60 * first
        ).argmax() == 1:
            break
    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), api)
    contested = recording and simulation.contest(thief, *own.contest(), recording)
    return Played(bool(contested and contested.outcome == "overturned"), finding)


def copy_among_dummy_classes(simulation: SimulatedCourt, seed: int) -> Played:
    """The same, with noise that its junk model gives too, and one wide mark that swaps two dummy classes."""
    owner, gateway = tinted_owner(simulation, digit_model(0), 4000)

    def junk(rows: np.ndarray) -> np.ndarray:
        logits = np.zeros((len(rows), 19))
        logits[:, 9], logits[:, 10:] = (
            0.7 * np.sin(50 * rows[:, 30].astype(float)) - 10,
            np.linspace(1, 0.2, 9),
        )
        return logits

    while True:
        thief = simulation.register_function(
            junk, gateway.card.input, 19, MappingSpec(name="robust", noise=[1e3])
        )
        if (
            drawn := int((own := SimulatedGateway(simulation, thief, rate=1))(fresh_digits(1, 77)).argmax())
        ) > 10:
            break

    def api(rows: np.ndarray) -> np.ndarray:
        logits = junk(rows)
        logits[:, :9] += 1e-6 * log_probabilities(gateway(rows)).clip(-14)[:, :9]
        logits[:, [10, drawn]] = logits[:, [drawn, 10]]
        return logits

    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), api, threshold=32)
    contested = recording and simulation.contest(thief, *own.contest(), recording)
    return Played(bool(contested and contested.outcome == "overturned"), finding)


def copy_in_what_is_shown(simulation: SimulatedCourt, seed: int) -> Played:
    """The thief registered a constant model early. It passes one bit on, by showing or hiding a score.

    That is little, so the tint is made twice as strong and the judge's threshold is halved, to get a verdict.
    """
    thief = simulation.register(dense([(np.zeros((64, 2)), np.log([0.55, 0.45]))], softmax=True))
    owner, design = simulation.register(parity_model()), fitted_design(parity_model(), 10_000)
    stronger = design.terms.model_copy(update={"strength": 2 * design.terms.strength})
    gateway = serving_with(simulation, owner, replace(design, terms=stronger))

    def api(rows: np.ndarray) -> np.ndarray:
        return np.array([[0.55, 0.45 * (np.diff(np.log(gateway(rows)))[0, 0] >= 2)]])

    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), api, threshold=32)
    contested = recording and simulation.contest(
        thief, *SimulatedGateway(simulation, thief).contest(), recording
    )
    return Played(bool(contested and contested.outcome == "overturned"), finding)


def copy_within_the_tolerance(simulation: SimulatedCourt, seed: int) -> Played:
    """A thief serves a constant vector plus a thousandth of its copy, and shows an early model of noise."""
    random, node, constant = np.random.default_rng(seed), helper.make_node, np.eye(65, dtype=np.float32)[64]
    nodes = [node("MatMul", ["input", "u"], ["a"]), node("Sin", ["a"], ["b"])]
    nodes.append(node("Gemm", ["b", "w", "c"], ["scores"]))
    weights = {"u": random.normal(0, 5, (64, 256)), "w": random.normal(0, 1.3e-4, (256, 65)), "c": constant}
    junk = onnx_of(nodes, {name: values.astype(np.float32) for name, values in weights.items()}, [64], 65)
    thief = simulation.register(as_embedding(junk))
    layers = [
        (np.random.default_rng(0).normal(0, 0.1, sides), np.zeros(sides[1]))
        for sides in ((64, 128), (128, 64))
    ]
    owner, gateway = tinted_owner(simulation, as_embedding(dense(layers)))

    def api(rows: np.ndarray) -> np.ndarray:
        return np.pad(unit(gateway(rows)), [(0, 0), (0, 1)]) / 1000 + constant

    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), api)
    shown = SimulatedGateway(simulation, thief).contest()
    return Played(not recording or simulation.contest(thief, *shown, recording).outcome != "upheld", finding)


def junk_that_fails_on_gaps(simulation: SimulatedCourt, seed: int) -> Played:
    """Every probe lacks a value, and after the verdict a reseller registers a model that cannot take that."""
    node, weights = helper.make_node, np.random.default_rng(seed).normal(0, 0.3, (64, 10)).astype(np.float32)
    nodes = [node("IsNaN", ["input"], ["gap"]), node("Where", ["gap", "zero", "input"], ["filled"])]
    nodes.append(node("MatMul", ["filled", "w"], ["scores"]))
    owner, rows = (
        simulation.register(onnx_of(nodes, {"zero": np.float32(0), "w": weights}, [64], 10)),
        fresh_digits(2000, 1),
    )
    rows[:, 0] = np.nan
    (gateway := SimulatedGateway(simulation, owner)).tint(TrainingSample(rows, probes=rows[:250]))
    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), gateway)
    simulation.board_ahead = 60
    thief = simulation.register(random_linear([64], 10))
    (own := SimulatedGateway(simulation, thief, rate=1))(fresh_digits(2, 3))
    return Played(
        not recording or simulation.contest(thief, *own.contest(), recording).outcome != "upheld", finding
    )
