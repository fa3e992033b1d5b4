"""Open Inference Protocol v2 (KServe, Triton, MLServer), with Triton's binary extension."""

import math
import struct
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic_core import to_json

from dawn import limits
from dawn.arrays import numbers
from dawn.errors import InvalidInput, Unavailable, one_line
from dawn.inference.formats import failures
from dawn.inference.formats.common import (
    by_name,
    expect,
    nothing_more,
    read_json,
    read_reply,
    texts_of,
    write_json,
)
from dawn.inference.formats.wire import Caller, Payload, Query, Route, ServedModel, WireFormat
from dawn.inputs import cells
from dawn.outputs.answers import Answers

LENGTH_HEADER = "inference-header-content-length"
_MODEL = "/v2/models/<name>[/versions/<version>]"
_TYPES = {"BOOL": "bool", "FP16": "float16", "FP32": "float32", "FP64": "float64"} | {
    name.upper(): name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")
}
_NAMES = {numpy_name: name for name, numpy_name in _TYPES.items()}


def _metadata(served: ServedModel) -> dict[str, Any]:
    taken = {
        name: example[:, None] if example.ndim == 1 else example
        for name, example in served.example_inputs().items()
    }
    return {
        "name": served.name,
        "versions": [served.version],
        "platform": "onnx_onnxv1",
        "inputs": _described(taken),
        "outputs": _described(served.example_outputs()),
    }


def _described(tensors: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    return [
        {"name": name, "datatype": _datatype(array), "shape": [-1, *array.shape[1:]]}
        for name, array in tensors.items()
    ]


def _read_request(payload: Payload, served: ServedModel) -> Query:
    document, inputs = _read(payload, "inputs")
    if (
        served.input.is_tensor
        and any(tensor.dtype == object for tensor in inputs.values())
        and not served.input.names
    ):
        raise InvalidInput("the model takes a numeric datatype, and not BYTES")
    offered = served.output.names
    all_binary, wanted = bool(_parameters(document).get("binary_data_output")), {}
    for output in expect(document.get("outputs") or [{"name": name} for name in offered], list, "outputs"):
        name, parameters = expect(output, dict, "an output").get("name"), _parameters(output)
        if name not in offered:
            raise InvalidInput(f"the model's outputs are {', '.join(offered)}")
        count = expect(parameters.get("classification", 0), int, "classification")
        wanted[name] = (count, bool(parameters.get("binary_data", all_binary)))
    head = {"model_name": served.name, "model_version": served.version}
    if document.get("id") is not None:
        head["id"] = expect(document["id"], str, "id")

    def answer(values: np.ndarray) -> Payload:
        outputs = served.output.write(values)
        for name, (count, _) in wanted.items():
            if count > 0 and (ranked := served.output.ranked(values, count, name)):
                texts = [
                    [f"{entry.value:f}:{entry.position}:{entry.label}" for entry in row] for row in ranked
                ]
                outputs[name] = np.array(texts, object)
        return _write(
            head, "outputs", [(name, outputs[name], binary) for name, (_, binary) in wanted.items()]
        )

    return by_name(inputs, served, answer)


class OpenInference(WireFormat):
    routes = (Route("POST", f"{_MODEL}/infer", _read_request),)
    ready_routes = dict.fromkeys(("/v2/health/ready", f"{_MODEL}/ready"), nothing_more)
    endings = (r"/v2/models/(?P<model>.+)/infer",)
    metadata_routes = {_MODEL: _metadata}
    fixed_routes = {
        "/v2": {
            "name": "inference-server",
            "version": "1",
            "extensions": ["binary_tensor_data", "classification"],
        },
        "/v2/health/live": {"live": True},
    }

    def __init__(self, binary: bool) -> None:
        self._binary = binary

    def ask(self, caller: Caller, rows: np.ndarray, every_score: bool) -> Answers:
        sent = _write_inputs(
            _inputs(caller, rows), self._binary, _every_output(caller) if every_score else ()
        )
        outputs = read_outputs(caller.send(f"/v2/models/{caller.model}/infer", sent))
        if not every_score:
            caller.known_outputs.update(outputs)
        answers = caller.output_kind.read_named(outputs, caller.output, len(rows))
        return replace(answers, others=None) if _lacks_an_output(caller, outputs) else answers

    def may_show_more(self, caller: Caller, plain: Answers | None) -> bool:
        """An output that came unasked shows no more when it is asked for, and an `error` could be lost."""
        if caller.output:
            return plain is None
        unasked = set(caller.known_outputs)
        try:
            caller.known_outputs.update(_declared(caller, "outputs"))
        except Unavailable:  # the request for every score asks again, and is retried
            return True
        return plain is None or _lacks_an_output(caller, unasked) or not caller.output_kind.is_whole(plain)


def _lacks_an_output(caller: Caller, given: Collection[str]) -> bool:
    """Any output could hold the answer, whatever it is called, unless the description names one."""
    return not caller.output and not caller.known_outputs.issubset(given)


def _inputs(caller: Caller, rows: np.ndarray) -> dict[str, np.ndarray]:
    """With the names and the ranks that the API declares."""
    kind, declared = caller.input_kind, {} if caller.input else _declared(caller, "inputs")
    if kind and kind.names and (not kind.is_tensor or len(declared) > 1):
        columns = kind.to_columns(rows)
        with suppress(InvalidInput):
            own = cells.matched(list(declared), columns)
            columns = {name: columns[column] for name, column in zip(declared, own, strict=True)} or columns
    else:
        name = caller.input or next(iter(declared), "input")
        if (texts := texts_of(caller, rows)) is None:
            return {name: rows}
        columns = {name: np.array(texts, object)}
        if any(isinstance(text, dict) for text in texts):
            pairs = [expect(text, dict, "a pair among pairs") for text in texts]
            columns = {part: np.array([pair[part] for pair in pairs], object) for part in pairs[0]}
    return {name: column if declared.get(name) == 1 else column[:, None] for name, column in columns.items()}


def write_request(name: str, rows: np.ndarray, binary: bool) -> Payload:
    return _write_inputs({name: rows}, binary, ())


def _write_inputs(tensors: dict[str, np.ndarray], binary: bool, outputs: Sequence[str]) -> Payload:
    # MLServer makes a data frame of the tensors only if it is told to.
    parameters = {"binary_data_output": True} if binary else dict[str, Any]()
    parameters |= {"content_type": "pd"} if len(tensors) > 1 else {}
    head: dict[str, Any] = {"parameters": parameters} if parameters else {}
    if outputs:
        head["outputs"] = [{"name": output} for output in outputs]
    return _write(head, "inputs", [(name, tensor, binary) for name, tensor in tensors.items()])


def read_outputs(reply: Payload) -> dict[str, np.ndarray]:
    outputs = _read(reply, "outputs")[1]
    # The values of a binary tensor are not in the reply's JSON.
    failures.require_none({name: own.tolist() for name, own in outputs.items() if failures.may_report(name)})
    return outputs


def _every_output(caller: Caller) -> list[str]:
    """With all that a plain request gets, since that could hold the watermark, or report a failure."""
    declared = list(_declared(caller, "outputs"))
    caller.known_outputs.update(declared)
    known = [*declared, *sorted(caller.known_outputs)]
    if caller.output:
        return list(dict.fromkeys([caller.output, *filter(failures.may_report, known)]))
    # MLServer's scikit-learn runtime declares nothing, and gives `predict` alone unless asked.
    return list(dict.fromkeys(["predict_proba", *known] if set(declared) <= {"predict"} else known))


def _declared(caller: Caller, kind: str) -> dict[str, int]:
    """Each tensor's rank, by its name. One that is described oddly hides none of the others."""
    tensors, ranks = caller.metadata(f"/v2/models/{caller.model}").get(kind), {}
    for tensor in tensors if isinstance(tensors, list) else ():
        if isinstance(tensor, dict) and "name" in tensor:
            ranks[str(tensor["name"])] = len(shape) if isinstance(shape := tensor.get("shape"), list) else 0
    return ranks


def _datatype(array: np.ndarray) -> str:
    return _NAMES.get(array.dtype.name, "BYTES")


def _parameters(holder: dict[str, Any]) -> dict[str, Any]:
    return expect(holder.get("parameters") or {}, dict, "parameters")


def _write(head: dict[str, Any], key: str, tensors: list[tuple[str, np.ndarray, bool]]) -> Payload:
    described, blobs = [], []
    for name, array, binary in tensors:
        tensor: dict[str, Any] = {"name": name, "datatype": _datatype(array), "shape": list(array.shape)}
        if key == "inputs" and array.dtype == object:
            tensor["parameters"] = {"content_type": "str"}
        if not binary:
            tensor["data"] = array.ravel().tolist()
        else:
            texts = [text.encode() for text in array.ravel()] if tensor["datatype"] == "BYTES" else []
            blobs.append(b"".join(struct.pack("<I", len(text)) + text for text in texts) or array.tobytes())
            tensor["parameters"] = _parameters(tensor) | {"binary_data_size": len(blobs[-1])}
        described.append(tensor)
    if not blobs:
        return write_json(head | {key: described})
    text = to_json(head | {key: described})
    headers = {"Content-Type": "application/octet-stream", LENGTH_HEADER: str(len(text))}
    return Payload(b"".join([text, *blobs]), headers)


def _read(payload: Payload, key: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    body, parse = payload.body, read_reply if key == "outputs" else read_json
    declared = payload.headers.get(LENGTH_HEADER, str(len(body)))
    if not (declared.isdecimal() and len(declared) < 12 and int(declared) <= len(body)):
        raise InvalidInput("Inference-Header-Content-Length is not the length of the JSON part")
    document, rest = parse(body[: int(declared)]), memoryview(body)[int(declared) :]
    tensors = {}
    for tensor in expect(document.get(key), list, key):
        name = expect(expect(tensor, dict, "a tensor").get("name"), str, "a tensor's name")
        datatype = expect(tensor.get("datatype"), str, "a tensor's datatype")
        shape = expect(tensor.get("shape"), list, "a tensor's shape")
        if not 1 <= len(shape) <= 8 or not all(type(side) is int and 0 < side < 2**31 for side in shape):
            raise InvalidInput("a tensor's shape must be a short list of positive whole numbers")
        if datatype not in _TYPES and datatype != "BYTES":
            raise InvalidInput(f"the datatype {one_line(datatype, 20)} is neither numeric nor BYTES")
        if name in tensors:  # some clients would read the first, and others the last
            raise InvalidInput(f"two {key} have the same name")
        size = _parameters(tensor).get("binary_data_size")
        if size is None:
            data = expect(tensor.get("data"), list, "a tensor's data")
            array = np.array(data, object) if datatype == "BYTES" else numbers(data)
            if key == "outputs" and "INT" in datatype and (np.abs(array) < 2**53).all():
                array = array.astype(np.int64)  # so that a list of classes is not taken for scores
            elif key == "outputs" and datatype == "BOOL":
                array = array.astype(bool)
        else:
            if type(size) is not int or not 0 <= size <= len(rest):
                raise InvalidInput("binary_data_size is more than the body holds")
            array, rest = _from_binary(rest[:size], datatype), rest[size:]
        if array.size != math.prod(shape):
            raise InvalidInput(f"a tensor of shape {shape} came with {array.size} values")
        tensors[name] = array.reshape(shape)
    if len(rest):
        raise InvalidInput("the body holds more than its tensors")
    return document, tensors


def _from_binary(data: memoryview, datatype: str) -> np.ndarray:
    try:
        if datatype != "BYTES":
            return np.frombuffer(data, _TYPES[datatype])
        texts: list[str] = []
        while len(data) and len(texts) <= limits.REQUEST_ROWS:
            end = 4 + struct.unpack_from("<I", data)[0]
            texts.append(str(data[4:end], "utf-8"))
            data = data[end:]
        return np.array(texts, object)
    except (ValueError, struct.error):
        raise InvalidInput(f"a binary tensor does not hold whole {datatype} values") from None
