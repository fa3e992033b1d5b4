"""Hugging Face's Text Embeddings Inference: /embed, /predict and /rerank."""

from typing import Any

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput, NotFound
from dawn.inference.formats import rerank
from dawn.inference.formats.common import (
    expect,
    named_scores,
    read_json,
    read_reply,
    single_texts_of,
    texts_of,
    with_prompt,
    write_json,
)
from dawn.inference.formats.wire import Caller, Payload, Query, Route, ServedModel, WireFormat
from dawn.outputs.answers import Answers
from dawn.outputs.embedding import unit
from dawn.outputs.numbers import Relevance


def _embed(payload: Payload, served: ServedModel) -> Query:
    if not (served.input.is_text and served.output.is_embedding):
        raise NotFound("this model does not embed text")
    document, width = read_json(payload.body), served.output.width or 0
    given, kept = document.get("inputs"), document.get("dimensions")
    if kept is not None and (type(kept) is not int or not 1 <= kept <= width):
        raise InvalidInput(f"dimensions must be a whole number from 1 to {width}")
    texts = [expect(text, str, "a text") for text in (given if isinstance(given, list) else [given])]
    rows = served.input.request_rows(with_prompt(texts, document.get("prompt_name"), served))

    def answer(values: np.ndarray) -> Payload:
        vectors = values[:, :kept]
        return write_json((vectors if document.get("normalize") is False else unit(vectors)).tolist())

    return Query(rows, answer)


def _predict(payload: Payload, served: ServedModel) -> Query:
    """A list of two texts is one pair. Only a list of lists is a batch."""
    output = served.output
    if not served.input.is_text or output.is_embedding:
        raise NotFound("this model does not classify text")
    document = read_json(payload.body)
    if document.get("raw_scores"):
        raise InvalidInput("this route gives no raw_scores")
    given = document.get("inputs")
    is_batch = isinstance(given, list) and all(isinstance(entry, list) for entry in given)
    each = given if is_batch else [given if isinstance(given, list) else [given]]
    if not all(len(entry) in (1, 2) for entry in each):
        raise InvalidInput("inputs must be a text, a pair of texts, or a list of lists of one or two texts")
    rows = served.input.request_rows(
        [dict(zip(("text", "text_pair"), entry, strict=False)) for entry in each]
    )

    def answer(values: np.ndarray) -> Payload:
        best = (output.best(row, output.width or 0) for row in values)
        shown = [[{"label": name, "score": score} for name, score in own.items()] for own in best]
        return write_json(shown if is_batch else shown[0])

    return Query(rows, answer)


def _info(served: ServedModel) -> dict[str, Any]:
    output = served.output
    kind = (
        "embedding" if output.is_embedding else "reranker" if isinstance(output, Relevance) else "classifier"
    )
    labels = dict(enumerate(getattr(output, "labels", ())))
    described = {"id2label": labels, "label2id": {name: at for at, name in labels.items()}}
    return {
        "model_id": served.name,
        "model_type": {kind: {} if output.is_embedding else described},
        "max_client_batch_size": limits.REQUEST_ROWS,
        "max_input_length": getattr(served.input.tokenize, "longest", None),
        "auto_truncate": True,
    }


class TextEmbeddingsInference(WireFormat):
    takes_files, needs_model = True, False
    routes = (
        Route("POST", "/embed", _embed),
        Route("POST", "/predict", _predict),
        Route("POST", "/rerank", rerank.read),
    )
    metadata_routes = {"/info": _info}
    vague_endings = ("/embed", "/predict", "/rerank")

    def ask(self, caller: Caller, rows: np.ndarray, every_score: bool) -> Answers:
        """With `every_score`, as from a proxy, a vector keeps its length."""

        def post(path: str, **body: Any) -> list[Any]:
            return read_reply(caller.send(path, write_json(body | {"truncate": True})).body, list)

        output = caller.output_kind
        if not (texts := texts_of(caller, rows)):
            raise InvalidInput("the tei format is for models of text")
        if isinstance(output, Relevance):
            return rerank.ranked(
                caller, rows, lambda query, own: post("/rerank", query=query, texts=own), "score"
            )
        if output.is_embedding:
            more = {"normalize": False} if every_score else {}
            return output.read(post("/embed", inputs=single_texts_of(caller, rows), **more), len(rows))
        answers = post(
            "/predict", inputs=[list(own.values()) if isinstance(own, dict) else [own] for own in texts]
        )
        if len(answers) != len(rows):
            raise InvalidInput(f"{len(rows)} rows were sent, but {len(answers)} came back")
        return output.read_pairs(list(map(named_scores, answers)))
