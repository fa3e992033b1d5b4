"""The formats that answer with `predictions`: TF Serving and KServe v1, and MLflow."""

import csv
import io
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput, TooLarge
from dawn.inference.formats.common import (
    by_name,
    expect,
    frame,
    nothing_more,
    read_base64,
    read_json,
    read_reply,
    texts_of,
    write_json,
)
from dawn.inference.formats.wire import Caller, Payload, Query, Route, ServedModel, WireFormat
from dawn.inputs import cells
from dawn.inputs.kind import InputKind, check_row_count
from dawn.outputs.answers import Answers
from dawn.outputs.kind import digest_of_others

_MODEL = "/v1/models/<name>"
_CHOSEN = (f"{_MODEL}[/versions/<version>]", f"{_MODEL}/labels/<label>")  # any label names the one version
_CSV_VALUES = {"": None, "NA": None, "True": 1, "False": 0, "true": 1, "false": 0}
_TF_TYPES = {"float16": "HALF", "float32": "FLOAT", "float64": "DOUBLE", "object": "STRING"}


def _read_tf_serving(payload: Payload, served: ServedModel) -> Query:
    key, values = _one_of(read_json(payload.body), ("instances", "inputs"))

    def answer(result: np.ndarray) -> Payload:
        outputs = _lists(served, result)
        if len(outputs) == 1:
            return write_json({"predictions" if key == "instances" else "outputs": outputs.popitem()[1]})
        if key == "inputs":
            return write_json({"outputs": outputs})
        rows = zip(*outputs.values(), strict=True)
        return write_json({"predictions": [dict(zip(outputs, row, strict=True)) for row in rows]})

    return _query(values, served, answer)


def _status(served: ServedModel) -> dict[str, Any]:
    state = {
        "version": served.version,
        "state": "AVAILABLE",
        "status": {"error_code": "OK", "error_message": ""},
    }
    return {"model_version_status": [state]}


def _signature(served: ServedModel) -> dict[str, Any]:
    def described(tensors: dict[str, np.ndarray]) -> dict[str, Any]:
        return {
            name: {
                "dtype": "DT_"
                + (
                    "STRING"
                    if array.dtype.kind == "U"
                    else _TF_TYPES.get(array.dtype.name, array.dtype.name.upper())
                ),
                "tensor_shape": {
                    "dim": [{"size": str(side), "name": ""} for side in (-1, *array.shape[1:])],
                    "unknown_rank": False,
                },
                "name": f"{name}:0",
            }
            for name, array in tensors.items()
        }

    signature = {
        "inputs": described(served.example_inputs()),
        "outputs": described(served.example_outputs()),
        "method_name": "tensorflow/serving/predict",
    }
    return {
        "model_spec": {"name": served.name, "signature_name": "", "version": served.version},
        "metadata": {"signature_def": {"signature_def": {"serving_default": signature}}},
    }


def _read_mlflow(payload: Payload, served: ServedModel) -> Query:
    def answer(result: np.ndarray) -> Payload:
        outputs = _lists(served, result)
        return write_json(
            {"predictions": outputs if served.keyed or len(outputs) > 1 else outputs.popitem()[1]}
        )

    if payload.headers.get("Content-Type", "").partition(";")[0].strip().lower() == "text/csv":
        return by_name(_of_csv(payload.body, served.input), served, answer)
    keys = ("inputs", "instances", "dataframe_split", "dataframe_records")
    key, values = _one_of(read_json(payload.body), keys)
    if key == "dataframe_records":
        return by_name(_of_records(expect(values, list, key)), served, answer)
    if key == "dataframe_split":
        names, values = expect(values, dict, key).get("columns"), expect(values.get("data"), list, "data")
        if names is not None:
            names = list(map(str, expect(names, list, "columns")))
            check_row_count(len(values))
            if len(set(names)) != len(names) or any(
                len(expect(row, list, "a row")) != len(names) for row in values
            ):
                raise InvalidInput("the columns must have distinct names, and each row a value for each")
            return by_name(
                {name: [row[at] for row in values] for at, name in enumerate(names)}, served, answer
            )
    return _query(values, served, answer)


def _of_csv(body: bytes, kind: InputKind) -> dict[str, list[Any]]:
    """With a header, as pandas writes it. Its index has no name, and is left out."""
    if body.count(b",") + body.count(b"\n") + body.count(b"\r") > limits.CSV_CELLS:
        raise TooLarge(f"a CSV body may hold at most {limits.CSV_CELLS} cells: send fewer rows")
    try:
        lines = filter(None, csv.reader(io.StringIO(body.decode("utf-8-sig"), newline=""), strict=True))
        names, *rows = islice(lines, limits.REQUEST_ROWS + 2)
    except (ValueError, csv.Error):
        raise InvalidInput("the body is not CSV in UTF-8, with a header") from None
    check_row_count(len(rows))
    if not rows or len(set(names)) != len(names) or any(len(row) != len(names) for row in rows):
        raise InvalidInput("the CSV needs a header of distinct names, and rows with a value for each")
    types = (column.datatype for column in kind.spec.columns or () for _ in range(column.width))
    texts = {cells.loosely(name) for name, own in zip(kind.names, types, strict=False) if own == "string"}
    columns = {}
    for name, column in zip(names, zip(*rows, strict=True), strict=True):
        special = {} if kind.is_text else {"": None} if cells.loosely(name) in texts else _CSV_VALUES
        columns[name] = [special.get(cell, cell) for cell in column]
    return {name: column for name, column in columns.items() if name}


class TfServing(WireFormat):
    routes = tuple(Route("POST", f"{key}:predict", _read_tf_serving) for key in _CHOSEN)
    ready_routes = dict.fromkeys(_CHOSEN, _status)
    metadata_routes = {f"{key}/metadata": _signature for key in _CHOSEN}
    endings = (r"/v1/models/(?P<model>.+):predict",)

    def ask(self, caller: Caller, rows: np.ndarray, every_score: bool) -> Answers:
        kind, instances = caller.input_kind, texts_of(caller, rows) or rows.tolist()
        if kind and kind.names and not kind.is_tensor:
            instances = [dict(zip(kind.names, row, strict=True)) for row in frame(kind, rows)]
        elif caller.input and not isinstance(instances[0], dict):
            instances = [{caller.input: row} for row in instances]
        reply = caller.send(f"/v1/models/{caller.model}:predict", write_json({"instances": instances}))
        return _answers(caller, read_reply(reply.body), len(rows))


class MLflow(WireFormat):
    needs_model = False
    routes = (Route("POST", "/invocations", _read_mlflow),)
    ready_routes = {"/ping": lambda _: {"status": "Healthy"}, "/health": nothing_more}  # TorchServe's words
    fixed_routes = {"/version": "2.0.0"}  # the first MLflow with these requests
    endings = ("/invocations",)

    def ask(self, caller: Caller, rows: np.ndarray, every_score: bool) -> Answers:
        return _answers(caller, self._invoke(caller, rows), len(rows))

    def imitating(self, caller: Caller, rows: np.ndarray, served: ServedModel) -> ServedModel:
        return replace(served, keyed=isinstance(_predictions(self._invoke(caller, rows)), dict))

    def _invoke(self, caller: Caller, rows: np.ndarray) -> dict[str, Any]:
        kind, values = caller.input_kind, texts_of(caller, rows) or rows.tolist()
        sent: dict[str, Any] = {"inputs": {caller.input: values} if caller.input else values}
        if isinstance(values[0], dict):
            sent = {"dataframe_records": values}
        elif kind and kind.names and not (kind.is_tensor and caller.input):
            sent = {"dataframe_split": {"columns": kind.names, "data": frame(kind, rows)}}
        return read_reply(caller.send("/invocations", write_json(sent)).body)


def _predictions(reply: dict[str, Any]) -> list | dict:
    return expect(reply.get("predictions"), list | dict, "predictions")


def _answers(caller: Caller, reply: dict[str, Any], count: int) -> Answers:
    """A server of its own may put further outputs beside `predictions`."""
    kind, values = caller.output_kind, _by_output(_predictions(reply), count)
    if isinstance(values, dict) and caller.output in values:
        return kind.read_named(values, caller.output, count)
    if caller.output in reply:
        return kind.read_named(reply, caller.output, count)
    if isinstance(values, dict):
        answers = kind.read_named(values, caller.output, count)
    else:  # a model with one output gives it without its name
        answers = kind.read(values, count)
    return replace(answers, others=f"{answers.others}{digest_of_others(reply, ['predictions'])}")


def _by_output(values: list | dict, count: int) -> list | dict:
    """Rows that name their outputs become one list for each output."""
    if not (isinstance(values, list) and values and all(isinstance(row, dict) for row in values)):
        return values
    if len(values) != count or any(row.keys() != values[0].keys() for row in values):
        raise InvalidInput(f"{count} rows were sent, but {len(values)} came back, or they differ in form")
    return {name: [row[name] for row in values] for name in values[0]}


def _one_of(document: dict[str, Any], keys: tuple[str, ...]) -> tuple[str, Any]:
    present = [key for key in keys if key in document]
    if len(present) != 1:
        raise InvalidInput(f"the body must have exactly one of: {', '.join(keys)}")
    return present[0], document[present[0]]


def _unnamed(value: Any) -> Any:
    """`{"input name": x}` as x."""
    if isinstance(value, dict) and len(value) == 1 and "b64" not in value:
        return next(iter(value.values()))
    return value


def _of_records(records: list[Any]) -> dict[str, list[Any]]:
    check_row_count(len(records))
    if not records or any(expect(record, dict, "a record").keys() != records[0].keys() for record in records):
        raise InvalidInput("there must be records, and all must have the same columns")
    return {name: [record[name] for record in records] for name in records[0]}


def _query(values: Any, served: ServedModel, answer: Callable[[np.ndarray], Payload]) -> Query:
    kind = served.input

    def is_named(value: Any) -> bool:
        return isinstance(value, dict) and "b64" not in value and (len(value) > 1 or bool(kind.spec.columns))

    if is_named(values):
        return by_name(values, served, answer)
    if isinstance(values, list) and values and is_named(values[0]):
        return by_name(_of_records(values), served, answer)
    values = [values] if isinstance(values := _unnamed(values), str) else values
    rows = [_unnamed(row) for row in expect(values, list, "the input")]
    if rows and all(isinstance(row, dict) and "b64" in row for row in rows):
        return Query(kind.from_files([read_base64(row["b64"]) for row in rows]), answer)
    return Query(kind.request_rows(rows), answer)


def _lists(served: ServedModel, values: np.ndarray) -> dict[str, list[Any]]:
    return {name: array.tolist() for name, array in served.output.write(values).items()}
