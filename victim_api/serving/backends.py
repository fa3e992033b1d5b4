"""Where scores come from: an ONNX file, a server that already runs, or a Python function."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dawn import marking
from dawn.errors import InvalidInput, Unavailable
from dawn.inference import onnx_file
from dawn.inference.answers import log_probabilities
from dawn.inference.formats import predictions
from dawn.inference.formats.common import Offer, read_json
from dawn.inference.model import Model
from dawn.inference.remote import Remote
from dawn.inference.suspect import UPLOADS, Endpoint
from dawn.inference.tensors import numbers
from victim_api.settings import top_of

Backend = Callable[[np.ndarray], np.ndarray]
_PROBES = 16
_AGREEMENT = 0.02  # in probability


def offer_of(model: Model, file: bytes, name: str, version: int, labels: list[str], show: str) -> Offer:
    own = onnx_file.class_labels(file) if model.label_output else None
    values: list | None = list(map(int, own)) if own and not model.text_labels else own
    return Offer(
        name=name,
        version=str(version),
        input=model.input,
        labels=labels,
        scores_output=None if show == "labels" else model.output,
        label_output=model.label_output or ("label" if show == "labels" else None),
        label_values=values,
        top=top_of(show),
    )


def shown(scores: np.ndarray, offer: Offer) -> np.ndarray:
    """A top-k API's scores: probabilities, and 0 for the classes that it hides."""
    if offer.top is None or offer.scores_output is None:
        return scores
    order = np.argsort(-scores, axis=1, kind="stable")
    # From the sorted scores, so that the digits do not depend on which class has which.
    best = np.exp(log_probabilities(np.take_along_axis(scores, order, axis=1)))[:, : offer.top]
    result = np.zeros(scores.shape, np.float32)
    np.put_along_axis(result, order[:, : offer.top], best, axis=1)
    return result


def queued(model: Model, threads: int) -> Backend:
    """No more runs at once than the cores can take. More would starve the thread that makes a trigger."""
    turns = threading.Semaphore(max(1, (os.cpu_count() or 1) // threads))

    def scores(rows: np.ndarray) -> np.ndarray:
        with turns:
            return model(rows)

    return scores


def function(predict: Backend, classes: int) -> Backend:
    def scores(rows: np.ndarray) -> np.ndarray:
        result = numbers(np.asarray(predict(rows.copy()))).astype(np.float32)
        if result.shape != (len(rows), classes) or not np.isfinite(result).all():
            raise InvalidInput(f"the function must return {classes} finite scores for each row")
        return result

    return scores


def proxy(endpoint: Endpoint, model: Model, offer: Offer) -> tuple[Backend, Offer]:
    """The upstream's scores, and the offer that looks like the upstream to its present clients."""
    if endpoint.format in UPLOADS:
        raise InvalidInput("the gateway proxies tensor formats only: serve an upload API's model as ONNX")
    remote, probe = Remote(endpoint), _probes(model)[:1]
    classes = {str(index): index for index in range(model.classes)}
    first = remote(probe)
    if not first.scored:
        classes |= {label: index for index, label in enumerate(offer.labels)}
        by_name = first.names[0] in offer.labels and not first.names[0].isdecimal()
        values = offer.label_values or (offer.labels if by_name else None)
        offer = replace(offer, scores_output=None, label_output=first.output or "label", label_values=values)
    elif offer.scores_output and first.output:
        offer = replace(offer, scores_output=first.output)
    if endpoint.format == "mlflow":
        reply = read_json(remote.send(*predictions.write_request(endpoint, probe)).body)
        offer = replace(offer, keyed=isinstance(reply["predictions"], dict))

    def scores(rows: np.ndarray) -> np.ndarray:
        try:
            answers = remote(rows)
        except InvalidInput as error:
            raise Unavailable(f"the upstream server failed: {error}") from None
        if not set(answers.names) <= classes.keys() or (
            answers.scored and len(answers.names) != model.classes
        ):
            raise Unavailable(f"the upstream server does not answer with the model's {model.classes} classes")
        result = np.zeros((len(rows), model.classes), np.float32)
        result[:, [classes[name] for name in answers.names]] = np.nan_to_num(answers.scores, neginf=0)
        return result

    return scores, replace(offer, name=endpoint.model or offer.name)


def check_agreement(backend: Backend, model: Model, scored: bool) -> None:
    """A claim is heard on the registered model, so marks on any other would be worthless."""
    rows = _probes(model)
    ours, theirs = (
        log_probabilities(model(rows)),
        log_probabilities(np.concatenate([backend(r[None]) for r in rows])),
    )
    other_class = (ours.argmax(axis=1) != theirs.argmax(axis=1)) & ~marking.near_tie(ours)
    if other_class.any() or (scored and np.abs(np.exp(ours) - np.exp(theirs)).max() > _AGREEMENT):
        raise InvalidInput("the model to be protected does not give the registered model's answers")


def _probes(model: Model) -> np.ndarray:
    spec = model.input
    values = np.random.default_rng(0).normal(size=(_PROBES, *spec.shape))
    values *= np.geomspace(0.1, 3, _PROBES).reshape(-1, *[1] * len(spec.shape))
    return spec.rows(values if spec.datatype.startswith("float") else np.rint(np.abs(values)))
