"""True classes and values as people save them, and samples with what a spreadsheet adds."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks import copies
from dawn import inputs
from dawn.errors import InvalidInput
from dawn.inference import onnx_tables
from dawn.inputs.spec import InputSpec
from tests.kinds.cases import people, saved
from victim_api.intake import samples, truth
from victim_api.intake.models import Options, read

WAYS = [
    {},
    {"index": False},
    {"header": False},
    {"index": False, "header": False},
    {"quoting": 1},
    {"index": False, "quoting": 1},
    {"sep": ";"},
    {"sep": "\t", "lineterminator": "\r\n", "encoding": "utf-8-sig"},
    {"index_label": "id"},
]
NUMBERS = inputs.of(InputSpec(name="x", datatype="float32", shape=(2,), names=("a", "b")))
TEXT = inputs.of(InputSpec(name="x", datatype="uint8", shape=(4096,), text="tokens"))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", ["outcome", None])
@pytest.mark.parametrize(
    ("labels", "values"),
    [
        (["no", "east, far"], ["no", "east, far", None, "east, far", "no"]),
        (["0", "1"], [False, True, None, True, False]),
        (["False", "True"], [0, 1, None, 1, 0]),
        (["3", "7"], [3, 7, None, 7, 3]),
    ],
)
def test_classes_as_pandas_writes_them(tmp_path, way, name, labels, values):
    pd.Series(values, [4, 0, 9, 1, 2], name=name).to_csv(path := tmp_path / "truth.csv", **way)
    assert truth.classes(truth.read(path, 5, 1, labels), labels).tolist() == [0, 1, -1, 1, 0]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("width", [1, 2])
def test_values_as_pandas_writes_them(tmp_path, way, width):
    values, names = (
        np.array([[0, 2.5], [np.nan, np.nan], [-1e6, 3], [7, 7]])[:, :width],
        ["rent", "days"][:width],
    )
    order = names if way.get("header") is False else names[::-1]
    pd.DataFrame(values, columns=names)[order].to_csv(path := tmp_path / "truth.csv", **way)
    assert np.array_equal(truth.values(truth.read(path, 4, width, ()), names), values, equal_nan=True)


@pytest.mark.parametrize(
    ("text", "classes"),
    [("a\n\nb, c\n\n", [0, -1, 1]), ("a\n\nb, c\n\na\n", [0, 1, 0]), ("a\nb, c\na", [0, 1, 0])],
)
def test_a_blank_line_is_a_gap_only_if_a_row_is_lacking(tmp_path, text, classes):
    (path := tmp_path / "truth.txt").write_text(text)
    assert truth.classes(truth.read(path, 3, 1, ["a", "b, c"]), ["a", "b, c"]).tolist() == classes


def test_a_wrong_class_is_the_one_that_is_blamed():
    with pytest.raises(InvalidInput, match="'aproved' is not a class"):
        truth.classes(truth.read(["denied", None, "aproved"], 3, 1, ()), ["approved", "denied"])


@pytest.mark.parametrize(
    "rows", [[{"b": 2, "a": 1}, {"a": 3, "b": None}], [[1, 2], [3, None]], [{"b": 2, "a": True}, {"a": "3"}]]
)
def test_json_lines_and_an_array_of_records(tmp_path, rows):
    (tmp_path / "a.jsonl").write_text("\r\n".join(map(json.dumps, rows)) + "\n\n", encoding="utf-8-sig")
    (tmp_path / "a.json").write_text(json.dumps(rows, indent=1))
    for path in tmp_path.iterdir():
        assert np.array_equal(samples.read(path, NUMBERS).rows[:], [[1, 2], [3, np.nan]], equal_nan=True)


def test_json_lines_of_texts(tmp_path):
    def sent(*records):
        (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
        return TEXT.as_sent(samples.read(path, TEXT).rows[:])

    assert (
        sent("one\ntwo", "é")
        == sent({"id": "a long name", "text": "one\ntwo"}, {"text": "é"})
        == ["one\ntwo", "é"]
    )
    assert sent({"text_pair": "b", "text": "a"}) == [{"text": "a", "text_pair": "b"}]
    with pytest.raises(InvalidInput, match="line 1: its text is a list or an object"):
        sent({"messages": [{"role": "user", "content": "hello"}]})


@pytest.mark.parametrize("last", ["Total,15,20", ",15,20", "5,15,20", "Grand total:,1,1"])
def test_a_row_of_totals_is_named(tmp_path, last):
    rows = ",a,b\n" + "".join(f"{at},{at + 1},4\n" for at in range(5))
    (path := tmp_path / "a.csv").write_text(rows.replace(",a", "name,a") + last)
    with pytest.raises(InvalidInput, match="line 7: this is a row of totals"):
        samples.read(path, NUMBERS)


def test_a_category_that_the_model_refuses_is_named(tmp_path):
    frame, classes = people(300)[0][["age", "region"]], people(300)[1]
    encoder = make_column_transformer((OneHotEncoder(), ["region"]))
    own = read(
        saved(
            tmp_path,
            copies.pipeline_file(make_pipeline(encoder, LogisticRegression()).fit(frame, classes), frame),
        ),
        Options(),
    )
    frame.mask((frame.index == 100)[:, None] & (frame.columns == "region"), "Atlantis").to_csv(
        path := tmp_path / "a.csv"
    )
    with pytest.raises(InvalidInput, match="line 102, column region: 'Atlantis' is a category"):
        samples.read(path, own.model.input_kind, onnx_tables.every_category(own.file), model=own.model)


@pytest.mark.parametrize(
    "text", ["rent,note,\n1.5,seen,\n \n2,,\n,,\n", "rent,id\n1.5,7\n2,8\n", "rent\n1,5\n2\n"]
)
def test_other_columns_are_left_out(tmp_path, text):
    (path := tmp_path / "truth.csv").write_text(text)
    assert truth.values(truth.read(path, 2, 1, ()), None).tolist() == [[1.5], [2]]


def test_two_columns_of_numbers_are_not_chosen_between(tmp_path):
    (path := tmp_path / "truth.csv").write_text("rent,floor\n900,1\n800,2\n")
    with pytest.raises(InvalidInput, match="one column"):
        truth.read(path, 2, 1, ())
