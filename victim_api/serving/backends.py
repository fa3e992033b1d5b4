"""Where scores come from: an ONNX file, a server that already runs, or a Python function."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from dawn.arrays import numbers
from dawn.errors import InvalidInput, Refused, Throttled, TooLarge, Unavailable
from dawn.inference import independence
from dawn.inference.endpoint import Endpoint
from dawn.inference.formats.wire import ServedModel
from dawn.inference.model import Model
from dawn.inference.remote import Remote
from dawn.outputs.answers import Answers
from dawn.outputs.classes import ClassScores
from dawn.outputs.numbers import Numbers, Tags, log_odds
from dawn.outputs.vectors import Vectors
from victim_api.intake import models
from victim_api.settings import top_of

Backend = Callable[[np.ndarray], np.ndarray]


def served_model(
    model: Model, file: bytes, name: str, version: int, labels: list[str], show: str
) -> ServedModel:
    if isinstance(kind := model.output_kind, Vectors):
        if show != "scores":
            raise InvalidInput("an answer without labels is shown whole, so leave --show out")
        kind = replace(kind, is_flat=bool(model.notes.flat)) if isinstance(kind, Numbers) else kind
        shown = ServedModel(name, str(version), model.input_kind, replace(kind, output=model.output))
        return replace(shown, prompts=model.notes.prompts or {}, has_default_prompt=bool(model.notes.prompt))
    output = ClassScores(
        width=model.classes,
        labels=labels,
        scores_output=None if show == "labels" else model.output,
        label_output=model.label_output or ("label" if show == "labels" else None),
        label_values=models.label_values(model, file) if model.label_output else None,
        top=top_of(show),
        single=model.notes.single,
    )
    return ServedModel(name, str(version), model.input_kind, output)


def function(predict: Backend, model: Model) -> Backend:
    """`predict` takes an array, a list of texts, or an array for each column's name."""
    kind, width = model.input_kind, model.classes

    def scores(rows: np.ndarray) -> np.ndarray:
        result = numbers(np.asarray(predict(kind.as_argument(rows)))).astype(np.float32)
        if model.notes.single and result.size == len(rows):
            second = result.reshape(-1, 1)
            result = np.hstack(
                [-second / 2, second / 2] if model.notes.single == "logit" else [1 - second, second]
            )
        result = result[:, None] if result.ndim == 1 else result
        if result.shape != (len(rows), width) or not np.isfinite(result).all():
            raise InvalidInput(f"the function must return {width} finite scores for each row")
        return result

    return scores


def proxy(endpoint: Endpoint, model: Model, served: ServedModel) -> tuple[Backend, ServedModel]:
    """The upstream's scores, checked, and a model that looks like the upstream to its present clients."""
    if not endpoint.wire.is_usual:
        raise InvalidInput(f"the {endpoint.format} format describes a suspect, and cannot be proxied")
    if endpoint.wire.takes_files and not model.input_kind.is_text:
        raise InvalidInput("the gateway proxies tensors and texts only: serve an upload API's model as ONNX")
    remote, example, output = (
        Remote(endpoint, sent=model.input),
        model.input_kind.examples()[:1],
        served.output,
    )
    remote.output_kind = output
    first, places = remote(example, endpoint.wire.takes_files), {str(at): at for at in range(model.classes)}
    if isinstance(output, ClassScores):
        if not first.scored or endpoint.wire.takes_files:
            places |= {str(value): at for at, value in enumerate(output.label_values or ())}
            places |= {label: at for at, label in enumerate(output.labels)}
        output = _like(first, output)
    elif isinstance(output, Vectors):
        output = replace(output, output=first.output or output.output)
        output = replace(output, is_flat=first.is_flat) if isinstance(output, Numbers) else output
    served = endpoint.wire.imitating(
        remote, example, replace(served, name=endpoint.model or served.name, output=output)
    )

    def at_once(rows: np.ndarray) -> np.ndarray:
        try:
            answers = remote(rows, endpoint.wire.takes_files)
        except Refused:
            raise
        except InvalidInput as error:
            raise Unavailable(f"the upstream server failed: {error}") from None
        except Throttled as error:  # its message has the upstream's address
            raise Throttled("the model is busy; try again", error.seconds) from None
        if not set(answers.names) <= places.keys() or (
            answers.scored and answers.scores.shape[1] != model.classes
        ):
            raise Unavailable(f"the upstream server does not answer with the model's {model.classes} outputs")
        if not output.has_labels:
            return answers.scores.astype(np.float32)
        result = np.zeros((len(rows), model.classes), np.float32)
        result[:, [places[name] for name in answers.names]] = np.nan_to_num(answers.scores, neginf=0)
        return result

    scores = _in_models_form(partial(_in_parts, at_once), model)
    check_agreement(scores, model, not isinstance(output, ClassScores) or output.scores_output is not None)
    return scores, served


def _in_parts(ask: Backend, rows: np.ndarray) -> np.ndarray:
    """Halve the requests until the upstream takes them. A row that it refuses alone is the client's fault."""
    size, done, parts = len(rows), 0, []
    while done < len(rows):
        try:
            parts.append(ask(rows[done : done + size]))
            done += size
        except Refused as refusal:  # its message has the upstream's address
            if (size := min(size, len(rows) - done)) == 1:
                kind = TooLarge if refusal.status == 413 else InvalidInput
                raise kind(f"the model's server refused input {done} with HTTP {refusal.status}") from None
            size = -(-size // 2)
    return np.concatenate(parts)


def _in_models_form(backend: Backend, model: Model) -> Backend:
    """Most servers of a tagger or a reranker show the sigmoid of its logits."""
    if not isinstance(kind := model.output_kind, Tags) or kind.gives_probabilities:
        return backend
    rows = model.input_kind.examples()
    ours, theirs = model(rows), backend(rows)
    if np.abs(ours - theirs).max() <= np.abs(kind.activated(ours) - theirs).max():
        return backend
    return lambda rows: log_odds(backend(rows)).astype(np.float32)


def _like(first: Answers, output: ClassScores) -> ClassScores:
    if first.scored or (output.single == "probability" and not output.label_output):  # which may be 0 or 1
        return (
            replace(output, scores_output=first.output) if output.scores_output and first.output else output
        )
    by_name = first.names[0] in output.labels and not first.names[0].isdecimal()
    values = output.labels if by_name else output.label_values
    return replace(output, scores_output=None, label_output=first.output or "label", label_values=values)


def row_by_row_unless_independent(backend: Backend, model: Model) -> Backend:
    """Another's server or function gets a request's rows together only if they do not sway each other."""
    is_known = model.are_rows_independent()
    with suppress(InvalidInput, Unavailable):  # it may refuse any batch
        if is_known and independence.answers_ignore_mates(backend, model.input_kind, harsh=False):
            return backend
    return lambda rows: np.concatenate([backend(row[None]) for row in rows])


def check_agreement(backend: Backend, model: Model, scored: bool) -> None:
    """A claim is heard on the registered model, so a watermark on any other would be worthless."""
    rows = model.input_kind.examples()
    ours, theirs = model(rows), np.concatenate([backend(row[None]) for row in rows])
    if not model.output_kind.agree(ours, theirs, scored):
        raise InvalidInput("the model to be protected does not give the registered model's answers")
