"""OpenAI's embeddings."""

import base64
from typing import Any

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput, NotFound, TooLarge
from dawn.inference.formats.common import expect, read_json, read_reply, single_texts_of, write_json
from dawn.inference.formats.wire import Caller, Payload, Query, Route, ServedModel, WireFormat
from dawn.outputs.answers import Answers
from dawn.outputs.embedding import unit


def _read(payload: Payload, served: ServedModel) -> Query:
    kind, width = served.input, served.output.width or 0
    if not (kind.is_text and served.output.is_embedding):
        raise NotFound("this model does not embed text")
    document = read_json(payload.body)
    if str(document.get("model", served.name)).rpartition("/")[2] != served.name.rpartition("/")[2]:
        raise NotFound(f"this server has the model {served.name}")
    encoding, kept = document.get("encoding_format") or "float", document.get("dimensions")
    if encoding not in ("float", "base64"):
        raise InvalidInput("encoding_format must be float or base64")
    if kept is not None and (type(kept) is not int or not 1 <= kept <= width):
        raise InvalidInput(f"dimensions must be a whole number from 1 to {width}")
    texts = given if isinstance(given := document.get("input"), list) else [given]
    if len(texts) > limits.OPENAI_INPUTS:
        raise TooLarge(f"a request may hold at most {limits.OPENAI_INPUTS} inputs")
    if not all(isinstance(text, str) for text in texts):
        raise InvalidInput(
            "input must be a text or a list of texts, and not their tokens. In LangChain, set "
            "check_embedding_ctx_length=False"
        )
    rows = kind.rows(texts)

    def answer(values: np.ndarray) -> Payload:
        vectors = (unit(values[:, :kept]) if kept else values).astype("<f4")
        shown = (
            vectors.tolist()
            if encoding == "float"
            else [base64.b64encode(vector).decode() for vector in np.ascontiguousarray(vectors)]
        )
        tokens = (
            int((kind.tokenize(rows) >= 0).sum())
            if kind.tokenize
            else sum(len(text.split()) for text in kind.texts(rows))
        )
        return write_json(
            {
                "object": "list",
                "data": [
                    {"object": "embedding", "index": at, "embedding": vector}
                    for at, vector in enumerate(shown)
                ],
                "model": served.name,
                "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
            }
        )

    return Query(rows, answer)


def _models(served: ServedModel) -> dict[str, Any]:
    return {
        "object": "list",
        "data": [{"id": served.name, "object": "model", "created": 0, "owned_by": "owner"}],
    }


class OpenAi(WireFormat):
    takes_files = True
    routes = tuple(  # the last two are Azure's
        Route("POST", rule, _read)
        for rule in ("/v1/embeddings", "/openai/v1/embeddings", "/openai/deployments/<name>/embeddings")
    )
    metadata_routes = {"/v1/models": _models}
    endings, other_routes = ("/v1/embeddings",), ("/embeddings",)
    vague_endings = ("(?P<route>/embeddings)",)

    def error(self, message: str, status: int) -> dict[str, Any]:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def ask(self, caller: Caller, rows: np.ndarray, every_score: bool) -> Answers:
        if not (texts := single_texts_of(caller, rows)) or not caller.output_kind.is_embedding:
            raise InvalidInput("the openai format is for embeddings of text")
        reply = caller.send(
            caller.route or "/v1/embeddings", write_json({"model": caller.model, "input": texts})
        )
        entries = [
            expect(entry, dict, "an entry")
            for entry in expect(read_reply(reply.body).get("data"), list, "data")
        ]
        places = [expect(entry.get("index", at), int, "an index") for at, entry in enumerate(entries)]
        if sorted(places) != list(range(len(entries))):
            raise InvalidInput("the reply does not have one embedding for each index")
        return caller.output_kind.read([entries[at].get("embedding") for at in np.argsort(places)], len(rows))
