"""The prediction routes. Every one answers from `predict`, so none can reveal a true answer."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from flask import Flask, Response, request

from dawn import limits
from dawn.errors import InvalidInput, NotFound, TooLarge
from dawn.inference.formats import oip, predictions, uploads
from dawn.inference.formats.common import Offer, Query
from dawn.service import server
from victim_api.serving.backends import shown


def create_app(
    offer: Offer,
    predict: Callable[[str, np.ndarray], np.ndarray],
    identify: Callable[[], str] = str,
    check_ready: Callable[[], None] = lambda: None,
) -> Flask:
    """`identify` names the caller or raises; `predict` gives that caller's scores."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = limits.REQUEST_BYTES
    app.register_error_handler(Exception, server.error_response)

    def route(method: str, *rules: str) -> Callable[[Callable[[], Any]], None]:
        """`[...]` in a rule is optional."""

        def add(view: Callable[[], Any]) -> None:
            def checked(name: str = offer.name, version: str = offer.version) -> Any:
                if (name, version) != (offer.name, offer.version):
                    raise NotFound(f"this server has the model {offer.name}, version {offer.version}")
                return view()

            for rule in rules:
                start, _, rest = rule.partition("[")
                optional, _, end = rest.partition("]")
                for form in {start + end, start + optional + end}:
                    app.add_url_rule(form, view.__name__, checked, methods=method.split())

        return add

    def answer(read: Callable[[], Query]) -> Response:
        client = identify()  # before the body is read
        query = read()
        payload = query.answer(shown(predict(client, query.rows), offer))
        return Response(payload.body, headers=payload.headers)

    @route("POST", "/v2/models/<name>[/versions/<version>]/infer")
    def open_inference() -> Response:
        return answer(lambda: oip.read_request(_body(), request.headers, offer))  # type: ignore[arg-type]

    @route("POST", "/v1/models/<name>[/versions/<version>]:predict")
    def tf_serving() -> Response:
        return answer(lambda: predictions.read_tf_serving(_body(), offer))

    @route("POST", "/invocations")
    def mlflow() -> Response:
        return answer(lambda: predictions.read_mlflow(_body(), offer))

    @route("POST", "/[models/<name>]")
    def huggingface() -> Response:
        return answer(lambda: uploads.read_huggingface(_upload(), offer))

    @route("POST PUT", "/predictions/<name>[/<version>]")
    def torchserve() -> Response:
        return answer(lambda: uploads.read_torchserve(_upload(), offer))

    @route("GET", "/v2/models/<name>[/versions/<version>]")
    def model_metadata() -> dict:
        identify()
        return oip.metadata(offer)

    @route("GET", "/v2")
    def server_metadata() -> dict:
        return {
            "name": "inference-server",
            "version": "1",
            "extensions": ["binary_tensor_data", "classification"],
        }

    @route("GET", "/v2/health/live")
    def live() -> dict:
        return {"live": True}

    @route(
        "GET",
        "/v2/health/ready",
        "/v2/models/<name>[/versions/<version>]/ready",
        "/v1/models/<name>",
        "/ping",
        "/health",
    )
    def ready() -> dict:
        check_ready()
        return {"name": offer.name, "ready": True}

    return app


def _body() -> bytes:
    body = server.read_body(request, limits.REQUEST_BYTES)
    if request.environ.get("HTTP_CONTENT_ENCODING", "identity") == "identity":
        return body
    try:
        body = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(body, limits.REQUEST_BYTES + 1)
    except zlib.error:
        raise InvalidInput("Content-Encoding must be gzip or deflate, and the body must match it") from None
    if len(body) > limits.REQUEST_BYTES:
        raise TooLarge(f"the body may have at most {limits.REQUEST_BYTES} bytes once it is decompressed")
    return body


def _upload() -> bytes:
    if request.mimetype != "multipart/form-data":
        return _body()
    if len(request.files) != 1:
        raise InvalidInput("the form must hold one file, named data")
    return next(iter(request.files.values())).read()
