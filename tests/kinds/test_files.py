"""Labels, suspects and samples, as users save them."""

import json
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from dawn import inputs, limits
from dawn.errors import InvalidInput, TooLarge
from dawn.inference import descriptions, onnx_tables
from dawn.inference.suspect import Suspect
from dawn.inputs.spec import InputSpec
from tests.kinds.cases import Served, people, pipeline
from victim_api.intake import label_files, samples, sheets

NAMES = ["cat", "tench, Tinca tinca", "می\u200cروم", "猫\u3000犬"]
FRAME = people()[0][:40]
TEXT = inputs.of(InputSpec(name="text", datatype="uint8", shape=(4096,), text="string"))
NUMBERS = np.float32([[1.5, 2, -3], [4, np.nan, 1234.25], [7, 8, 9]])


def numbers(names=None):
    return inputs.of(InputSpec(name="x", datatype="float32", shape=(3,), names=names))


def written(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


def lines(form, first=0):
    return "\r\n".join(form.format(at, name) for at, name in enumerate(NAMES, first))


@pytest.mark.parametrize(
    "text",
    [
        lines("{1}"),
        lines("{} {}"),
        lines("{}: {}", 1),
        lines('{}.0,"{}"'),
        lines("{}\t{}") + "\n\n",
        "\ufeffOur classes;\n;\nid;label\n" + lines('{};"{}"'),
        "Label\n" + lines('"{1}"'),
        lines('"{1}",{0}'),
        "note,Name,id\n" + lines('x,"{1}",{0}'),
        "a;name;b\n" + lines("x;{1};y"),
        "\n".join(reversed(lines('{},"{}"').split("\r\n"))),
        json.dumps(NAMES),
        json.dumps({"model_type": "bert", "id2label": dict(reversed(list(enumerate(NAMES))))}),
        json.dumps({name: at for at, name in enumerate(NAMES)}),
        json.dumps({at: [f"n{at}", name] for at, name in enumerate(NAMES)}),
    ],
)
def test_labels_in_any_usual_form(tmp_path, text):
    assert label_files.read(written(tmp_path, "labels.txt", text), 4) == NAMES


@pytest.mark.parametrize("own", [["1 star", "2 stars", "3 stars"], ["0", "1", "2"], ["name", "1,5", "2,5"]])
def test_a_number_may_be_part_of_a_label(tmp_path, own):
    assert label_files.read(written(tmp_path, "labels.txt", "\n".join(own)), 3) == own


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\nb\nc", "has 3 labels"),
        ("a\nb\u202e", "invisible"),
        ('{"0": "a", "2": "b"}', "for each number"),
        ('["a",', "not JSON"),
    ],
)
def test_bad_labels_are_named(tmp_path, text, message):
    with pytest.raises(InvalidInput, match=message):
        label_files.read(written(tmp_path, "labels.txt", text), 2)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ({"Format": "MLflow", "auth_header": "x-api-key"}, {"format": "mlflow", "auth_header": "X-API-Key"}),
        (
            {"format": "TF Serving", "model": "m", "size": "224"},
            {"format": "tf-serving", "model": "m", "size": 224},
        ),
        ({"format": "Hugging Face", "model": "org/name"}, {"format": "huggingface", "model": "org/name"}),
        ({"url": "/invocations"}, {"format": "mlflow"}),
        ({"url": "/api/v2/models/m/infer/"}, {"url": "/api", "model": "m"}),
        ({"url": "/v2/models/m/infer", "format": "oip-binary"}, {"format": "oip-binary", "model": "m"}),
        (
            {"url": "/v1/models/m/versions/3:predict", "model": "m"},
            {"format": "tf-serving", "model": "m/versions/3"},
        ),
        ({"url": "/predictions/m"}, {"format": "torchserve", "model": "m"}),
        ({"url": "/v1/embeddings", "model": "m"}, {"format": "openai", "model": "m"}),
        ({"url": "/v1/", "format": "OpenAI", "model": "m"}, {"format": "openai", "model": "m"}),
        ({"url": "/predictions/eu", "model": "m"}, {"url": "/predictions/eu", "model": "m"}),
    ],
)
def test_a_suspect_as_it_is_typed(typed, meant):
    typed, meant = (each | {"url": "http://a.test" + each.get("url", "")} for each in (typed, meant))
    assert Suspect.parse(descriptions.tidy(typed), "it") == Suspect(**meant)


@pytest.mark.parametrize("model", ["org/../admin", "a//b", "/a", "a/b?c", "a/%2e"])
def test_a_models_name_leads_nowhere_else(model):
    with pytest.raises(InvalidInput, match="model"):
        Suspect.parse({"url": "http://a.test", "model": model}, "it")


@pytest.mark.parametrize(
    "save",
    [
        lambda path: FRAME.to_csv(path),
        lambda path: (
            FRAME.iloc[:, ::-1]
            .rename(columns=str.upper)
            .to_csv(path, sep=";", decimal=",", na_rep="N/A", index=False)
        ),
        lambda path: path.write_text(
            "\ufeffPeople\t\t\n\n" + FRAME.to_csv(sep="\t", index=False).replace("\n", "\n\n")
        ),
        lambda path: FRAME.assign(job=" " + FRAME["job"].str.upper()).to_csv(path, header=False, index=False),
        lambda path: FRAME.assign(more=1).to_parquet(path.with_suffix(".parquet")),
        lambda path: np.savez(
            path.with_suffix(".npz"), **{name: np.array(FRAME[name].tolist()) for name in FRAME}
        ),
    ],
)
def test_a_sample_of_mixed_columns(tmp_path, save):
    kind = Served(tmp_path, pipeline()[1]).prepared.model.input_kind
    save(tmp_path / "sample.csv")
    found = samples.read(next(tmp_path.glob("sample.*")), kind, onnx_tables.every_category(pipeline()[1]))
    assert np.array_equal(found.rows[:], kind.from_columns(FRAME.to_dict("list")))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1.5,2,-3\n4,,1234.25\n7,8,9", None),
        (",0,1,2\n0,1.5,2,-3\n1,4,NaN,1234.25\n2,7,8,9", None),
        ("a;b;c;\n1,5;2;-3;\n;;;\n4;?;1234,25;\n7;8;9;", None),
        ("Export\nC,id,A,B\n-3,x,1.5,2\n1234.25,y,4,\n9,z,7,8", ("a", "b", "c")),
    ],
)
def test_a_sample_of_numbers(tmp_path, text, names):
    found = samples.read(written(tmp_path, "sample.csv", text), kind := numbers(names))
    assert np.array_equal(kind.rows(found.rows[:]), NUMBERS, equal_nan=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b;c\n1,234;2;3", "line 2, column a: '1,234' is not a plain number"),
        ("a,b,c\n1,2,3\n1,2,3\n4,5\n", "line 4: it has 2 fields"),
        ("a,b,c,y\n1,2,3,0", "has 4 columns, and the model takes 3"),
        ("a,b,c\n", "has no rows"),
    ],
)
def test_an_ambiguous_sample_is_named(tmp_path, text, message):
    with pytest.raises(InvalidInput, match=message):
        samples.read(written(tmp_path, "sample.csv", text), numbers())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", '\ufeffHello, you\r\n\r\n"Bye" now \r\n'),
        ("a.csv", 'id,Text,y\n1,"Hello, you",0\n2,"""Bye"" now",1'),
        ("a.tsv", 'Hello, you\t0\n"Bye" now\t1'),
    ],
)
def test_a_sample_of_texts(tmp_path, name, text):
    assert TEXT.texts(samples.read(written(tmp_path, name, text), TEXT).rows[:]) == [
        "Hello, you",
        '"Bye" now',
    ]


def test_a_column_of_true_classes(tmp_path):
    found = samples.read(written(tmp_path, "a.csv", "a,Kind,b,c\n1,x,2,3\n4,y,5,6"), numbers(), (), ["kind"])
    assert found.truth.columns[0] == ["x", "y"] and found.rows[:].tolist() == [[1, 2, 3], [4, 5, 6]]


def test_arrays_and_a_folder_of_images(tmp_path):
    np.savez(tmp_path / "a.npz", y=np.arange(3), rows=NUMBERS)
    assert np.array_equal(samples.read(tmp_path / "a.npz", numbers()).rows[:], NUMBERS, equal_nan=True)

    kind, folder = (
        inputs.of(InputSpec(name="x", datatype="float32", shape=(1, 8, 8), scale="bytes")),
        tmp_path / "images",
    )
    for name, shade in (("cats/b.PNG", 20), ("cats/a.bmp", 10), ("dogs/a.png", 30)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (9, 20), shade).save(folder / name)
    written(folder, "._a.png", "left by macOS")
    assert samples.read(folder, kind).rows[:].mean(axis=(1, 2, 3)).tolist() == [10, 20, 30]
    written(folder, "bad.jpg", "")
    with pytest.raises(InvalidInput, match=r"bad\.jpg: it is not a whole"):
        samples.read(folder, kind)


@pytest.mark.parametrize("text", ["a, b c,d", "a\nb c\nd\n", "a;b c;d\n1;2;3"])
def test_the_names_of_columns(tmp_path, text):
    assert sheets.names(text) == sheets.names(str(written(tmp_path, "names.csv", text))) == ["a", "b c", "d"]


def test_an_oversized_csv_is_refused_before_it_is_read(tmp_path):
    with (path := tmp_path / "sample.csv").open("wb") as file:
        file.truncate(limits.SAMPLE_BYTES + 1)
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge, match="512 MiB"):
            samples.read(path, numbers())
        assert tracemalloc.get_traced_memory()[1] < 16 * limits.MIB
    finally:
        tracemalloc.stop()
