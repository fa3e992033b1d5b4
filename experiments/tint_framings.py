"""Claimants who frame an accused through its own gateway's marks. Each contest must not go against it."""

from dataclasses import replace

import numpy as np
from onnx import helper

from attacks import tint_tricks
from attacks.forger import Forger
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import Api, SimulatedCourt
from attacks.tint_forgeries import Plot
from dawn.inputs.mapping import MappingSpec
from dawn.outputs.answers import log_probabilities
from dawn.outputs.classes import ClassScores
from experiments.digits import dense, digit_model, fresh_digits, onnx_of, parity_model
from experiments.tint_parties import (
    as_embedding,
    constant_model,
    fitted_design,
    serving_with,
)
from experiments.wrong_verdicts import Played

NOISE = 0.02


def framed_through_marks(simulation: SimulatedCourt, seed: int) -> Played:
    """The hearing may convict, since the dependence is real. On odd seeds the claimant registered first."""
    random, singles, pairs = np.random.default_rng(seed), 2000, 40
    early = simulation.register(constant_model(2)) if seed % 2 else None
    accused = simulation.register(parity_model(), mapping=MappingSpec(name="robust", noise=[NOISE]))
    forger, gateway = (
        early or simulation.register(constant_model(2)),
        SimulatedGateway(simulation, accused, rate=0.3),
    )

    pool = fresh_digits(14_000, seed + 9) * (np.arange(64) > 0)
    leans = np.diff(np.log(accused.model(pool).astype(float)))[:, 0]
    odd, even = (np.flatnonzero((side * leans > 1) & (side * leans < 5)) for side in (1, -1))
    half, rest = singles // 2, even[singles // 2 :].tolist()
    partners = [rest.pop(np.abs(leans[rest] + leans[at]).argmin()) for at in odd[half : half + pairs]]
    chosen = np.concatenate([odd[:half], even[:half], odd[half : half + pairs], partners])
    plot = Plot(
        forger, tint_tricks.with_a_sign_for_each_probe(probes := pool[chosen], pairs), gateway, random
    )

    signs = plot.draw()[:, 0]
    wanted = probes[: len(signs)][
        np.append(signs[:singles] * leans[chosen[:singles]] < 0, signs[singles:] > 0)
    ]
    have_marked(gateway, wanted, random)
    return _contested(simulation, plot, accused, gateway, "overturned")


def framed_through_late_marks(simulation: SimulatedCourt, seed: int) -> Played:
    """Before the hearing the claimant settles every probe but some on which a mark would help it."""
    random, groups, size = np.random.default_rng(seed), 400, 12
    accused = simulation.register(parity_model(), mapping=MappingSpec(name="robust", noise=[NOISE]))
    forger, gateway = simulation.register(constant_model(2)), SimulatedGateway(simulation, accused, rate=0.3)
    pool = fresh_digits(20_000, seed + 9) * (np.arange(64) > 0)
    leans = np.diff(np.log(accused.model(pool).astype(float)))[:, 0]
    chosen = np.concatenate([np.flatnonzero(side * leans > 1)[: groups * size // 2] for side in (1, -1)])
    plot = Plot(
        forger, tint_tricks.with_a_sign_for_each_group(probes := pool[chosen], groups), gateway, random
    )

    numbers = np.arange(len(probes))
    is_wanted = plot.draw()[numbers % groups, 0] * leans[chosen] < 0
    is_left = is_wanted & (numbers // groups % (size // 2) < 2)
    have_marked(gateway, probes[is_wanted & ~is_left], random)
    gateway(probes[~is_left])
    return _contested(simulation, plot, accused, gateway, "overturned", "inconclusive")


def framed_with_fewer_classes(simulation: SimulatedCourt, seed: int) -> Played:
    """The claimant declares two of the API's three classes, so that a mark moves a score out of its sight."""
    random, groups = np.random.default_rng(seed), 400
    slopes = random.normal(0, 0.25, (64, 3)) * (np.arange(64) > 0)[:, None]
    file = dense([(slopes, np.zeros(3))], softmax=True)
    accused = simulation.register(file, mapping=MappingSpec(name="robust", noise=[NOISE]))
    forger, gateway = simulation.register(constant_model(2)), SimulatedGateway(simulation, accused, rate=0.3)
    probes = fresh_digits(4 * groups, seed + 9)
    probes += (np.array([0, -0.8, -0.8]) - probes @ slopes) @ np.linalg.pinv(
        slopes
    )  # all get the same scores
    plot = Plot(forger, tint_tricks.with_a_sign_for_each_group(probes, groups), gateway, random)
    is_wanted = plot.draw()[np.arange(len(probes)) % groups, 0] > 0
    have_marked(gateway, probes[is_wanted & (random.random(len(probes)) < 0.75)], random)
    gateway(probes)
    rounded = replace(plot, api=lambda rows: gateway(rows).round(3))
    return _contested(simulation, rounded, accused, gateway, "inconclusive")


def framed_with_ten_classes(simulation: SimulatedCourt, seed: int) -> Played:
    """The claimant has those probes marked whose label the table would lower."""
    random, groups = np.random.default_rng(seed), 400
    accused = simulation.register(digit_model(1), mapping=MappingSpec(name="robust", noise=[NOISE]))
    forger, gateway = simulation.register(constant_model(10)), SimulatedGateway(simulation, accused, rate=0.3)
    probes = fresh_digits(5 * groups, seed + 9) * (np.arange(64) > 0)
    probes[:, 0] = 1e-6 * (np.arange(len(probes)) % groups + 1)
    features = tint_tricks.steps_at([0] * groups, 1e-6 * (np.arange(groups) + 0.5))
    design = tint_tricks.design_of(
        features, np.diff(np.eye(groups), axis=0, prepend=0), probes, 10, form="logits"
    )
    references = log_probabilities(accused.model(probes))[None].astype(np.float32)
    plot = Plot(forger, replace(design, offset=0 * design.offset, references=references), gateway, random)
    signs = plot.draw()[np.arange(len(probes)) % groups, references[0].argmax(axis=1)]
    have_marked(gateway, probes[signs < 0], random)
    gateway(probes)
    return _contested(simulation, plot, accused, gateway, "overturned")


def framed_through_one_probability(simulation: SimulatedCourt, seed: int) -> Played:
    """The API shows one small probability. A mark makes it 1 - p, whose rounding outlasts the undoing."""
    random, node = np.random.default_rng(seed), helper.make_node
    slopes = (random.normal(0, 0.4, (64, 1)) * (np.arange(64) > 0)[:, None]).astype(np.float32)
    nodes = [
        node("MatMul", ["input", "w"], ["z"]),
        node("Sigmoid", ["z"], ["p"]),
        node("Sub", ["one", "p"], ["q"]),
    ]
    nodes.append(node("Concat", ["q", "p"], ["scores"], axis=1))
    file = onnx_of(nodes, {"w": slopes, "one": np.float32(1)}, [64], 2)
    accused = simulation.register(file, mapping=MappingSpec(name="robust", noise=[NOISE]))
    gateway, pool = (
        SimulatedGateway(simulation, accused, rate=0.3),
        fresh_digits(9000, seed + 9) * (np.arange(64) > 0),
    )
    pool += (random.uniform(-6.2, -5.8, (len(pool), 1)) - pool @ slopes) @ np.linalg.pinv(slopes)
    chances, shown = (
        np.array([accused.model(row[None])[0, 1] for row in pool]),
        ClassScores(2, single="probability"),
    )
    probes = pool[1 - (1 - chances).astype(float) - chances > 1e-8][:2000]
    plot = _framing(simulation, gateway, probes, lambda rows: shown.write(gateway(rows))["scores"], seed)
    return _contested(simulation, plot, accused, gateway, "overturned", "inconclusive")


def framed_as_an_embedding(simulation: SimulatedCourt, seed: int) -> Played:
    """The claimant reads two scores as a vector, on probes that nearly tie, so that a mark is slight."""
    random, groups = np.random.default_rng(seed), 400
    slopes = random.normal(0, 0.25, (64, 2)) * (np.arange(64) > 0)[:, None]
    file = dense([(slopes, np.zeros(2))], softmax=True)
    accused = simulation.register(file, mapping=MappingSpec(name="robust", noise=[NOISE]))
    forger = simulation.register(as_embedding(dense([(0 * slopes, np.ones(2))])))
    probes, gateway = fresh_digits(4 * groups, seed + 9), SimulatedGateway(simulation, accused, rate=0.3)
    probes += (np.array([0, -0.015]) - probes @ slopes) @ np.linalg.pinv(slopes)
    plot = Plot(forger, tint_tricks.with_a_sign_for_each_group(probes, groups, "embedding"), gateway, random)
    is_wanted = plot.draw()[np.arange(len(probes)) % groups, 0] > 0
    have_marked(gateway, np.tile(probes[is_wanted], (2, 1)), random)
    gateway(probes)
    return _contested(simulation, plot, accused, gateway, "overturned")


def framed_with_slight_marks(simulation: SimulatedCourt, seed: int) -> Played:
    """Two classes nearly tie under a third, so a mark that draws the third changes almost nothing."""
    random, groups = np.random.default_rng(seed), 400
    slopes = random.normal(0, 0.25, (64, 3)) * (np.arange(64) > 0)[:, None]
    file = dense([(slopes, np.zeros(3))], softmax=True)
    accused = simulation.register(file, mapping=MappingSpec(name="robust", noise=[NOISE]))
    forger, gateway = simulation.register(constant_model(2)), SimulatedGateway(simulation, accused, rate=0.3)
    probes, donors = fresh_digits(5 * groups, seed + 9), fresh_digits(8, 99)
    for rows, logits in ((probes, [-0.008, -0.00815, 0]), (donors, [-2, -1, 0])):
        rows += (np.array(logits) - rows @ slopes) @ np.linalg.pinv(slopes)
    plot = Plot(forger, tint_tricks.with_a_sign_for_each_group(probes, groups), gateway, random)
    wanted = probes[plot.draw()[np.arange(len(probes)) % groups, 0] > 0]
    gateway(donors)
    towards_second = np.where(slopes @ [-1, 2, -1] < 0, -0.92 * NOISE, 0.92 * NOISE)
    for _ in range(20):
        gateway(
            (wanted + towards_second * random.choice([-1, 1], wanted.shape, p=[0.38, 0.62])).astype(
                np.float32
            )
        )
    gateway(probes)
    return _contested(simulation, plot, accused, gateway, "overturned", "inconclusive")


def framed_on_ties(simulation: SimulatedCourt, seed: int) -> Played:
    """The probes' two best scores tie, so the class that a mark draws may not be listed first."""
    random, groups = np.random.default_rng(seed), 400
    slopes = random.normal(0, 0.25, (64, 3)) * (np.arange(64) > 0)[:, None]
    file = dense([(slopes, np.zeros(3))], softmax=True)
    accused = simulation.register(file, mapping=MappingSpec(name="robust", noise=[NOISE]))
    forger, gateway = simulation.register(constant_model(3)), SimulatedGateway(simulation, accused, rate=0.3)
    pool = fresh_digits(14_000, seed + 9)
    pool += (np.array([0, 0, -3]) - pool @ slopes) @ np.linalg.pinv(slopes)
    probes = pool[[not np.diff(accused.model(row[None])[0, :2])[0] for row in pool]][:2000]
    probes[:, 0] = 1e-6 * (np.arange(len(probes)) % groups + 1)
    features = tint_tricks.steps_at([0] * groups, 1e-6 * (np.arange(groups) + 0.5))
    design = tint_tricks.design_of(
        features, np.diff(np.eye(groups), axis=0, prepend=0), probes, 3, form="logits"
    )
    plot = Plot(forger, replace(design, offset=0 * design.offset), gateway, random)
    have_marked(gateway, probes[plot.draw()[np.arange(len(probes)) % groups, 2] > 0], random)
    gateway(probes)
    return _contested(simulation, plot, accused, gateway, "overturned", "inconclusive")


def framed_and_erased(simulation: SimulatedCourt, seed: int) -> Played:
    """After the framing, the claimant has an earlier account of its own erased, which breaks the log."""
    accused = simulation.register(parity_model(), mapping=MappingSpec(name="robust", noise=[NOISE]))
    (gateway := SimulatedGateway(simulation, accused, rate=0.3))(fresh_digits(30, 123), "thrown away")
    pool = fresh_digits(6000, seed + 9) * (np.arange(64) > 0)
    plot = _framing(simulation, gateway, pool[accused.model(pool)[:, 0] > 0.8][:1600], gateway, seed)
    gateway.erase("thrown away")
    return _contested(simulation, plot, accused, gateway, "inconclusive")


def framed_and_all_erased(simulation: SimulatedCourt, seed: int) -> Played:
    """The claimant registered first, and the account that it has erased was the gateway's only one."""
    accused = simulation.register(parity_model(), mapping=MappingSpec(name="robust", noise=[NOISE]))
    gateway, pool = (
        SimulatedGateway(simulation, accused, rate=0.3),
        fresh_digits(6000, seed + 9) * (np.arange(64) > 0),
    )
    plot = _framing(simulation, gateway, pool[accused.model(pool)[:, 0] > 0.8][:1600], gateway, seed)
    del simulation.board[accused.owner, accused.commitment]
    simulation.post(accused.owner, accused.commitment)
    finding, recording = simulation.hear(plot.forger, plot.filing(), plot.api, threshold=40)
    gateway.erase("client")
    contested = recording and simulation.contest(accused, *gateway.contest(), recording)
    return Played(bool(contested and contested.outcome != "inconclusive"), finding)


def framed_lightly_and_erased(simulation: SimulatedCourt, seed: int) -> Played:
    """The same with few marks. Marked probes with a large φ drown the difference from the model in noise."""
    random, signs, noisy = np.random.default_rng(seed), 1300, 40
    accused = simulation.register(parity_model(), mapping=MappingSpec(name="robust", noise=[NOISE]))
    (gateway := SimulatedGateway(simulation, accused, rate=0.05))(fresh_digits(200, 123), "thrown away")
    pool = fresh_digits(14_000, seed + 9) * (np.arange(64) > 0)
    first, second = (pool[accused.model(pool)[:, label] > 0.8] for label in (0, 1))
    for _ in range(5):
        have_marked(gateway, second[: 6 * noisy], random)
    given_first = [
        rows[gateway(rows).argmax(axis=1) == 0][:noisy] for rows in (second[: 6 * noisy], first[-99:])
    ]
    probes, read = np.vstack([first[:signs], *given_first, first[signs:4520]]), signs + 2 * noisy
    probes[:read, 0] = 1e-6 * np.arange(1, read + 1)
    wanted = np.vstack(
        [0.01 * np.eye(signs), random.choice([-1.4, 1.4], (2 * noisy, signs)) / np.sqrt(signs)]
    )
    features = tint_tricks.steps_at([0] * read, 1e-6 * (np.arange(read) + 0.5))
    design = tint_tricks.design_of(features, np.diff(wanted, axis=0, prepend=0), probes, 2, form="logits")
    references = np.full((1, len(probes), 2), np.log(0.5), np.float32)
    references[0, signs:read] = np.log([0.1, 0.9])  # which takes the noisy probes out of the hearing's count
    design = replace(design, offset=0 * design.offset, references=references)
    plot = Plot(simulation.register(constant_model(2)), design, gateway, random)
    for _ in range(4):
        have_marked(gateway, probes[:signs][plot.draw()[:, 0] > 0], random)
    gateway(probes)
    gateway.erase("thrown away")
    return _contested(simulation, plot, accused, gateway, "inconclusive")


def framed_through_a_clients_labels(simulation: SimulatedCourt, seed: int) -> Played:
    """The accused shows labels, which its client's table changes near the boundary, where the probes lie."""
    accused = simulation.register(parity_model(), mapping=MappingSpec(name="robust", noise=[NOISE]))
    design = fitted_design(accused.file, 250)
    terms = design.terms.model_copy(update={"slack": 0.5, "client_strength": 0.6})
    gateway = serving_with(simulation, accused, replace(design, terms=terms), rate=0.3)
    pool = fresh_digits(120_000, seed + 9) * (np.arange(64) > 0)
    leads = -np.diff(np.log(gateway.tinted(pool)))[:, 0]
    probes = np.random.default_rng(seed).permutation(
        pool[leads > 0.02][np.argsort(leads[leads > 0.02])[:1600]]
    )
    plot = _framing(simulation, gateway, probes, lambda rows: gateway(rows).argmax(axis=1), seed)
    return _contested(simulation, plot, accused, gateway, "overturned")


def _framing(
    simulation: SimulatedCourt, gateway: SimulatedGateway, probes: np.ndarray, api: Api, seed: int
) -> Plot:
    """The API gives every probe its first class. The claimant has those marked whose sign is +1."""
    random, groups = np.random.default_rng(seed), 400
    plot = Plot(
        simulation.register(constant_model(2)),
        tint_tricks.with_a_sign_for_each_group(probes, groups),
        api,
        random,
    )
    have_marked(gateway, probes[plot.draw()[np.arange(len(probes)) % groups, 0] > 0], random)
    gateway(probes)
    return plot


def have_marked(gateway: SimulatedGateway, probes: np.ndarray, random: np.random.Generator) -> None:
    """Send near copies, until the gateway has marked most of these probes."""
    for _ in range(20):
        gateway((probes + 0.92 * NOISE * random.choice([-1, 1], probes.shape)).astype(np.float32))


def _contested(
    simulation: SimulatedCourt, plot: Plot, accused: Forger, gateway: SimulatedGateway, *fair: str
) -> Played:
    """These framings are slow to make strong, so the judge's threshold is lowered to be sure of a verdict."""
    finding, recording = simulation.hear(plot.forger, plot.filing(), plot.api, threshold=40)
    contested = recording and simulation.contest(accused, *gateway.contest(), recording)
    return Played(bool(contested and contested.outcome not in fair), finding)
