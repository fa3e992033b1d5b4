"""A client never gets a wrong answer with status 200."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from scipy.special import expit
from scipy.stats import spearmanr

from dawn.errors import InvalidInput
from dawn.inference.model import Model
from dawn.inference.suspect import Suspect
from dawn.outputs.answers import log_probabilities
from dawn.schemes.tint.classes import cost
from experiments.digits import dense, digit_model, fresh_digits, random_linear
from tests.kinds.cases import Served, graph, tokenizer
from tests.safety.cases import (
    COLUMNS,
    MONOTONE,
    applicants,
    boosted_copy,
    credit_command,
    credit_model,
    exported,
)
from tests.support import Party, run
from victim_api.intake import label_files, samples
from victim_api.intake.models import Options, read


def dry(folder, file, rows, *options):
    owner = Party(folder)
    np.save(folder / "rows.npy", rows)
    command = "protect", owner.write("model.onnx", file), "--sample", folder / "rows.npy", "--dry", *options
    status, printed, errors = run(*command, "--home", owner.home.path)
    return errors.splitlines()[-1] if status else printed


@pytest.mark.parametrize("is_hidden", [False, True], ids=["sigmoid", "clipped sigmoid"])
def test_a_tagger_is_never_taken_for_logits(tmp_path, is_hidden):
    nodes = [("MatMul", "x w", "z"), ("Sigmoid", "z", "s"), ("Abs" if is_hidden else "Identity", "s", "tags")]
    ends = [("x", TensorProto.FLOAT, ["n", 64])], [("tags", TensorProto.FLOAT, ["n", 5])]
    file = graph(
        nodes, *ends, w=np.float32(np.random.default_rng(0).normal(size=(64, 5)))
    ).SerializeToString()
    if is_hidden:
        assert "--kind tags" in dry(tmp_path, file, fresh_digits(2000, 1))
    else:
        assert Served(tmp_path, file).prepared.model.answers.form == "tag probabilities"
    refusal = "independent tags" if is_hidden else "--logits cannot be applied"
    assert refusal in dry(tmp_path, file, fresh_digits(2000, 1), "--logits")


def test_scores_that_could_be_logits_need_the_owners_word(tmp_path):
    rows = fresh_digits(2000, 1)
    assert "give --logits" in dry(tmp_path, digit_model(0), rows)
    probabilities = dense([(np.eye(64)[:, :3], np.zeros(3))], softmax=True)
    assert "--logits cannot be applied" in dry(tmp_path, probabilities, rows, "--logits")


def test_a_probability_that_rounding_took_below_zero_is_still_one():
    assert np.exp(log_probabilities(np.float32([[1.0000001, -1e-7]])))[0] == pytest.approx([1, 0], abs=1e-6)


def test_a_rare_class_needs_its_thresholds_named(party):
    owner = party()
    assert "--keep-threshold '1=0.2'" in run(*credit_command(owner), "--home", owner.home.path)[2]
    assert not owner.home.models.exists()


@pytest.fixture(scope="module")
def credit(court, tmp_path_factory):
    owner = Party(tmp_path_factory.mktemp("credit"), court.file)
    return owner, owner(*credit_command(owner), "--keep-threshold", 0.2), exported(owner)


def test_a_credit_model_stays_monotone_and_keeps_its_decisions(credit):
    (_, report, served), rows, random = credit, applicants(5000, 50)[0], np.random.default_rng(0)
    risk, plain = served(rows)[:, 1], Model(credit_model())(rows)[:, 1]
    for name, direction in MONOTONE.items():
        more = rows.copy()
        more[:, COLUMNS.index(name)] += random.exponential(rows[:, COLUMNS.index(name)].std(), len(rows))
        assert (direction * (served(more)[:, 1] - risk)).min() > -1e-6, name
    assert np.array_equal(risk >= 0.2, plain >= 0.2) and not np.array_equal(risk >= 0.05, plain >= 0.05)
    assert report["monotone"] == list(MONOTONE)
    changed = {row["threshold"]: row["changed"] for row in report["cost"]["decisions"]}
    assert changed[0.2] == 0 < changed[0.05]


def test_a_monotone_models_boosted_copy_is_demonstrated(credit):
    (owner, _, served), queries = credit, applicants(25_000, 51)[0]
    copy = owner.write("copy.onnx", boosted_copy(queries, served(queries)[:, 1]))
    with owner.start("serve", copy) as thief:
        found = owner.claim(Suspect(url=thief.url, model="copy", requests_per_second=1000))
    assert found["outcome"] == "demonstrated", found["reason"]


def test_a_model_that_is_monotone_in_every_column_needs_the_owners_choice(tmp_path):
    file = dense([(np.random.default_rng(0).normal(size=(12, 2)), np.zeros(2))], softmax=True)
    rows = np.random.default_rng(1).normal(size=(2000, 12))
    assert "--monotone a,b" in dry(tmp_path, file, rows)
    assert "monotone in columns 2, 5." in dry(tmp_path, file, rows, "--monotone", "5,2")
    assert "the column 12 is missing" in dry(tmp_path, file, rows, "--monotone", "12")
    assert "two classes" in dry(tmp_path, random_linear((12,), 3), rows, "--monotone", "2")
    options = "--keep-threshold", 0.2, "--monotone", "0,3"
    assert "both rises and falls in column 3" in dry(
        tmp_path, credit_model(), applicants(2000, 0)[0], *options
    )


def test_the_report_counts_decisions_and_ranks_of_the_rarer_class():
    random = np.random.default_rng(0)
    plain = expit(margins := random.normal(-3, 1.5, 2000))
    served = expit(margins + random.normal(0, 0.4, 2000))
    found = cost.of(*(np.log(np.column_stack([own, 1 - own])) for own in (plain, served)), None, [(0, 0.25)])
    (named,) = (row for row in found.decisions if row.is_kept)
    assert (named.flagged, named.changed) == (
        (plain >= 0.25).sum(),
        ((plain >= 0.25) != (served >= 0.25)).sum(),
    )
    assert (found.ranked_class, found.rank_agreement) == (
        0,
        pytest.approx(spearmanr(plain, served).statistic),
    )
    assert found.top_rows[1].retained == len({*np.argsort(plain)[-200:]} & {*np.argsort(served)[-200:]}) / 200


@pytest.mark.parametrize(
    "labels",
    [
        ["1 bedroom flat", "2 storey house"],
        ["2 door coupe", "1 seat kart"],
        ["1 seat kart", "0 emission van"],
        ["0 to 9 years", "1 decade or more"],
        ["1,000 or more", "2,500 or more"],
    ],
)
def test_a_number_that_may_be_part_of_a_label_is_not_dropped(tmp_path, labels):
    (path := tmp_path / "labels.txt").write_text("\n".join(labels))
    with pytest.raises(InvalidInput, match="in quotes"):
        label_files.read(path, 2)
    for form in ('"{1}"', '{0},"{1}"'):
        path.write_text("\n".join(form.format(*pair) for pair in enumerate(labels)))
        assert label_files.read(path, 2) == labels


@pytest.mark.parametrize("name", ["texts.jsonl", "texts.txt"])
def test_json_lines_are_not_read_as_texts(tmp_path, name):
    from tests.kinds.test_files import TEXT

    (tmp_path / name).write_text("".join(json.dumps({"text": f"text {at}"}) + "\n" for at in range(5)))
    if name.endswith(".jsonl"):
        assert TEXT.texts(samples.read(tmp_path / name, TEXT).rows[:2]) == ["text 0", "text 1"]
        return
    with pytest.raises(InvalidInput, match="holds JSON Lines"):
        samples.read(tmp_path / name, TEXT)


def last_token_model(folder, length):
    """As GPT-2's classifier, it reads the token before the first that pads, which is 4."""
    nodes = [
        ("Equal", "input_ids pad", "is_pad"),
        ("Not", "is_pad", "is_token"),
        ("Cast", "is_token", "counted", {"to": TensorProto.INT64}),
        ("ReduceSum", "counted one", "count"),
        ("Sub", "count one", "last"),
        ("GatherElements", "input_ids last", "token", {"axis": 1}),
        ("Gather", "table token", "rows"),
        ("Flatten", "rows", "logits"),
    ]
    taken = [(name, TensorProto.INT64, ["n", length]) for name in ("input_ids", "attention_mask")]
    table = np.float32(np.random.default_rng(0).normal(size=(605, 3)))
    made = graph(
        nodes,
        taken,
        [("logits", TensorProto.FLOAT, ["n", 3])],
        pad=np.array(4),
        one=np.array([1]),
        table=table,
    )
    onnx.save(made, folder / "model.onnx")
    (folder / "tokenizer.json").write_text(tokenizer().to_str())
    return folder / "model.onnx", table[3]  # every text ends in [SEP]


def test_padding_does_not_change_a_decoders_answer(tmp_path):
    path, right = last_token_model(tmp_path, "tokens")
    model = read(path, Options()).model
    assert np.array_equal(model(model.input_kind.rows(["is", "the value of a name"])), [right, right])


def test_a_fixed_length_is_padded_with_the_tokenizers_own_token(tmp_path):
    path, right = last_token_model(tmp_path, 24)
    with pytest.raises(InvalidInput, match="names none"):
        read(path, Options())
    padding = type(tokenizer()).from_str(tokenizer().to_str())
    padding.enable_padding(pad_id=4, length=24)
    padding.save(str(tmp_path / "tokenizer.json"))
    model = read(path, Options()).model
    assert np.array_equal(model(model.input_kind.rows(["is", "the value of a name"])), [right, right])
