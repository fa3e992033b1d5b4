"""Reranking as Cohere spells it, and what Text Embeddings Inference's spelling shares with that."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np

from dawn.errors import InvalidInput, NotFound
from dawn.inference.formats.common import expect, read_json, read_reply, texts_of, write_json
from dawn.inference.formats.wire import Caller, Payload, Query, Route, ServedModel, WireFormat
from dawn.inputs.kind import check_row_count
from dawn.outputs.answers import Answers
from dawn.outputs.numbers import Relevance


def read(payload: Payload, served: ServedModel) -> Query:
    """Cohere's request has `documents`, and the other has `texts`."""
    if not isinstance(output := served.output, Relevance):
        raise NotFound("this model is not a reranker")
    document = read_json(payload.body)
    is_cohere = "documents" in document
    given = expect(document.get("documents" if is_cohere else "texts"), list, "documents or texts")
    check_row_count(len(given))
    texts = [own["text"] if isinstance(own, dict) and own.keys() == {"text"} else own for own in given]
    query = expect(document.get("query"), str, "query")
    rows = served.input.rows(
        [{"text": query, "text_pair": expect(text, str, "a document")} for text in texts]
    )
    kept = len(texts) if document.get("top_n") is None else document["top_n"]
    if type(kept) is not int or kept < 1:
        raise InvalidInput("top_n must be a positive whole number")
    if document.get("raw_scores") and output.gives_probabilities:
        raise InvalidInput("this model gives probabilities, and so no raw_scores")

    def answer(values: np.ndarray) -> Payload:
        scores = (values if document.get("raw_scores") else output.activated(values))[:, 0].tolist()
        order = np.argsort(-values[:, 0], kind="stable")[:kept].tolist()
        results = [{"index": at, "relevance_score" if is_cohere else "score": scores[at]} for at in order]
        if document.get("return_documents" if is_cohere else "return_text"):
            for result, at in zip(results, order, strict=True):
                result |= {"document": {"text": texts[at]}} if is_cohere else {"text": texts[at]}
        return write_json({"results": results} if is_cohere else results)

    return Query(rows, answer)


def ranked(
    caller: Caller, rows: np.ndarray, results_of: Callable[[str, list[str]], Any], key: str
) -> Answers:
    """Ask for each query with its documents. A result has an `index`, and its score under `key`."""
    pairs, scores = texts_of(caller, rows), []
    if not pairs or not all(isinstance(pair, dict) for pair in pairs):
        raise InvalidInput("a route that reranks takes a query and a document")
    for query, own in groupby(pairs, lambda pair: pair["text"]):
        texts = [pair["text_pair"] for pair in own]
        results = [
            expect(entry, dict, "a result") for entry in expect(results_of(query, texts), list, "results")
        ]
        found = {expect(result.get("index"), int, "an index"): result.get(key) for result in results}
        if len(results) != len(texts) or sorted(found) != list(range(len(texts))):
            raise InvalidInput("the reply does not have one result for each document")
        scores += [found[at] for at in range(len(texts))]
    return caller.output_kind.read(scores, len(rows))


class Cohere(WireFormat):
    takes_files, needs_model = True, False
    routes = tuple(Route("POST", rule, read) for rule in ("/v1/rerank", "/v2/rerank", "/rerank"))
    endings, vague_endings = ("/v1/rerank", "(?P<route>/v2/rerank)"), ("(?P<route>/rerank)",)
    other_routes = ("/v2/rerank", "/rerank")

    def ask(self, caller: Caller, rows: np.ndarray, every_score: bool) -> Answers:
        def results_of(query: str, texts: list[str]) -> Any:
            body = ({"model": caller.model} if caller.model else {}) | {"query": query, "documents": texts}
            return read_reply(caller.send(caller.route or "/v1/rerank", write_json(body)).body).get("results")

        return ranked(caller, rows, results_of, "relevance_score")
