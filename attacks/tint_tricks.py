"""Designs that a dishonest party builds by hand, to get a wrong outcome from the rules of the tint."""

from dataclasses import replace
from typing import Any

import numpy as np

from attacks.forger import Forger
from attacks.simulation import Api
from attacks.tint_forgeries import Plot
from dawn.bundles import Arrays
from dawn.errors import InvalidInput
from dawn.inputs import steps
from dawn.schemes.tint.classes import views
from dawn.schemes.tint.design import Design, TintTerms


def design_of(features: Arrays, slopes: np.ndarray, probes: np.ndarray, width: int, **terms: Any) -> Design:
    """φ is these slopes on the steps, centred. It has no reference, and reads no product or answer."""
    answered = width if terms["form"] == "embedding" else 2 * width
    projection = np.vstack([slopes, np.zeros((1 + answered, slopes.shape[1]))]).astype(np.float32)
    offset = (_steps_of(probes, features) @ slopes).mean(axis=0).astype(np.float32)
    references = np.zeros((0, len(probes), width), np.float32)
    return Design(
        TintTerms.model_validate({"strength": 1} | terms), features, projection, offset, probes, references
    )


def steps_at(columns: Any, cuts: Any) -> Arrays:
    return {"columns": np.array(columns), "cuts": np.array(cuts, np.float32), "pairs": np.zeros((2, 1), int)}


def _steps_of(rows: np.ndarray, features: Arrays) -> np.ndarray:
    return (rows[:, features["columns"]] > features["cuts"]).astype(float)


def steering_the_label_map(plot: Plot, table: np.ndarray, choices: int) -> Api:
    """The innocent API behind a gate, which refuses some of the requests that pair the labels.

    The forger's model has a class for each probe, and `choices` probes in a row share a label of the API.
    The gate stops those before the luckiest, since the first class that a label meets wins a tie.
    """
    probes, shown = plot.design.probes, views.VIEWS["probabilities"](plot.api(plot.design.probes))
    agreement = (plot.baseline.features.T @ (shown - shown.mean(axis=0))).T @ table
    own = [agreement[label, label * choices :][:choices] for label in range(shown.shape[1])]
    stopped = (probes[label * choices :][: luck.argmax()] for label, luck in enumerate(own))
    unasked = {row.tobytes() for rows in stopped for row in rows}
    requests = answered = 0

    def gated(rows: np.ndarray) -> np.ndarray:
        nonlocal requests, answered
        requests += 1
        is_pairing = 1 < requests <= 1 + len(probes)  # the first request is a decoy
        if is_pairing and rows.tobytes() in unasked and requests - answered < 8:  # or the judge would give up
            raise InvalidInput("no answer")
        answered = requests
        return plot.api(rows)

    return gated


def with_levers(
    forger: Forger, api: Api, classes: int, random: np.random.Generator
) -> tuple[Plot, np.ndarray]:
    """A design with one last probe for each class, whose φ is 0 but which pins that class's regression.

    Dropping it turns the class's entry of s round. The second result is the sign of each entry before that.
    """
    read, unread = np.repeat([1, 1, -1, -1], 700), np.repeat([1, -1, 1, -1], 700)
    read, unread = (np.append(own, np.zeros(classes)) for own in (read, unread))
    probes = 0.1 * random.normal(size=64) + 1e-4 * random.normal(size=(len(read), 64))
    probes[:, 0], probes[:, 1] = 0.1 * read, probes[:, 1] + unread
    probes, axes = probes.astype(np.float32), np.stack([read, unread]) / np.linalg.norm(read)
    along, across = axes @ views.VIEWS["log-scores"](np.log(views.VIEWS["probabilities"](api(probes))))

    # A reference at this angle between the two axes, once it is fitted, leaves the opposite of `along`.
    angles = np.linspace(-np.pi / 4, np.pi / 4, 2001)[:, None]
    left = along - np.cos(angles) * (along * np.cos(angles) + across * np.sin(angles))
    chosen = angles[np.abs(left + along).argmin(axis=0), 0]
    turns, total = np.stack([np.cos(chosen), np.sin(chosen)], axis=1), np.zeros(2)
    for turn in turns:  # so that they survive being centred over the classes
        turn *= -1 if turn @ total > 0 else 1
        total += turn
    reference = -8 + 1.5 * (turns @ axes).T
    np.fill_diagonal(reference[-classes:], 0)
    design = design_of(steps_at([0, 0], [-0.05, 0.05]), np.ones((2, 1)), probes, classes, form="logits")
    design = replace(design, references=reference[None].astype(np.float32))
    return Plot(forger, design, api, random), np.sign(along)


def with_a_sign_for_each_probe(probes: np.ndarray, pairs: int) -> Design:
    """Each probe has its number in its first column. The last `pairs` twice over share a sign, and cancel."""
    single = len(probes) - 2 * pairs
    wanted = np.zeros((len(probes), single + pairs))
    wanted[: single + pairs], wanted[single + pairs :, single:] = np.eye(single + pairs), -np.eye(pairs)
    probes[:, 0] = np.arange(1, len(probes) + 1) * 1e-6
    features = steps_at([0] * len(probes), probes[:, 0] - 5e-7)
    design = design_of(features, np.diff(wanted, axis=0, prepend=0), probes, 2, form="logits")
    return replace(design, offset=0 * design.offset)


def with_a_sign_for_each_group(probes: np.ndarray, groups: int, form: str = "logits") -> Design:
    """The probes are dealt out to the groups in turn, and each has its group's number in its first column."""
    probes[:, 0] = (np.arange(len(probes)) % groups + 1) * 1e-6
    features = steps_at([0] * groups, (np.arange(groups) + 0.5) * 1e-6)
    design = design_of(features, np.diff(np.eye(groups), axis=0, prepend=0), probes, 2, form=form)
    return replace(design, offset=0 * design.offset)


def hiding_a_copy(queries: np.ndarray, log_odds: np.ndarray, random: np.random.Generator) -> Design:
    """A tint of one sign that, if it is +1, replaces any two-class model's answer with the stolen one."""
    features = steps.fit(queries, random) | {"pairs": np.zeros((2, 1), int)}
    centred = (read := _steps_of(queries, features)) - read.mean(axis=0)
    slopes = np.linalg.solve(centred.T @ centred + np.eye(centred.shape[1]), centred.T @ log_odds)
    design = design_of(
        features, slopes[:, None] / 100, queries[:1], 2, form="probabilities", strength=50, slack=100
    )
    design.projection[-4:-2, 0] = 0.01, -0.01  # takes the model's own log-odds away
    offset = np.array([read.mean(axis=0) @ slopes - log_odds.mean()], np.float32) / 100
    return replace(design, offset=offset)
