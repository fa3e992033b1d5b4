"""No input removes or steers the tint, and no answer depends on another row: for each kind of input."""

from types import SimpleNamespace

import numpy as np
import pytest
from onnx import TensorProto
from onnxruntime.quantization import quantize_dynamic
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import StringTensorType
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SimulatedCourt
from benchmarks import copies
from dawn.errors import InvalidInput
from dawn.inference.model import Model
from dawn.inference.sessions import open_session
from dawn.outputs.answers import log_probabilities
from dawn.schemes.tint import NAME, export, serving
from dawn.schemes.tint.options import TintOptions
from experiments.digits import dense, dynamically_quantised, random_linear
from tests.kinds.cases import Served, graph, people, phrases, saved, token_model
from tests.safety.cases import applicants, credit_model, picture_model, pictures
from victim_api.intake.models import Options, read
from victim_api.intake.training_sample import TrainingSample
from victim_api.serving import backends

ODD = [np.nan, np.inf, -np.inf, 1e30, -1e30, 1e6, -1e6, 3e38, 1e-40, 0.5, 7]
TEXTS = phrases()[0][:2000]


def images(_):
    def change(rows, random, where):
        lines = random.integers(*{"ignored": (18, 20), "anywhere": (0, 20)}[where], len(rows))
        rows[np.arange(len(rows)), 0, lines, random.integers(20, size=len(rows))] = random.choice(
            ODD, len(rows)
        )

    return picture_model(), pictures(2000, 1), change


def numbers(_):
    def change(rows, random, where):
        columns = -1 if where == "ignored" else random.integers(rows.shape[1], size=len(rows))
        rows[np.arange(len(rows)), columns] = random.choice(ODD, len(rows))

    return credit_model(), applicants(2000, 1)[0], change


def mixed_columns(folder):
    frame, classes = people(2000)
    fitted = copies.table_pipeline(frame, LogisticRegression(max_iter=300)).fit(frame, classes)
    fitted[-1].coef_[:, 2] = 0  # of the debt
    file = read(saved(folder, copies.pipeline_file(fitted, frame)), Options()).file
    kind = Model(file).input_kind

    def change(rows, random, where):
        columns = {name: values.tolist() for name, values in kind.to_columns(rows).items()}
        for at in range(len(rows)):
            name = "debt" if where == "ignored" else random.choice(["hours_per_week", "income", "job"])
            usable = ["", "?", "木" * 40] if name == "job" else ODD[3:7] + ODD[8:] if name == "debt" else ODD
            columns[name][at] = usable[random.integers(len(usable))]
        rows[:] = kind.from_columns(columns)

    return file, kind.from_columns(frame.to_dict("list")), change


def _texts(file, ignored):
    kind = Model(file).input_kind

    def change(rows, random, where):
        odd = [
            lambda text: "",
            lambda text: text + " \0 ÿ 木",
            lambda text: "a " * 2000,
            lambda text: text[::-1],
        ]
        ways = ignored if where == "ignored" else odd
        rows[:] = kind.rows([ways[random.integers(len(ways))](text) for text in kind.texts(rows)])

    return file, kind.rows(TEXTS), change


def tokens(folder):
    file = read(saved(folder, token_model(folder, 3)), Options()).file
    return _texts(file, [str.upper, lambda text: text.replace(" ", " \n "), lambda text: text + "\0"])


def strings(_):
    """Its vocabulary lacks `the`, and it ignores punctuation."""
    without = [" ".join(word for word in text.split() if word.lower() != "the") for text in TEXTS]
    file = copies.bag_of_words(without, 3 * np.eye(4)[phrases()[1][:2000]], 0, hidden=8, epochs=2)
    return _texts(
        file,
        [
            lambda text: text.replace(" ", ", ") + "!",
            lambda text: f"the {text}",
            lambda text: f"{text} {'7'.join(TEXTS[0].split())} VALUE",
        ],
    )


def tf_idf(folder):
    """scikit-learn's words have no case, and run on through an underscore."""
    words = TfidfVectorizer(token_pattern=r"[a-zA-Z0-9_]+")
    fitted = make_pipeline(words, LogisticRegression()).fit(TEXTS, phrases()[1][:2000])
    taken = [("text", StringTensorType([None, 1]))]
    proto = convert_sklearn(fitted, initial_types=taken, options={id(words): {"locale": "C"}})
    ignored = [
        str.upper,
        lambda text: text.replace(" ", "-"),
        lambda text: f"{text} {'_'.join(TEXTS[0].split())}",
    ]
    return _texts(read(saved(folder, proto), Options()).file, ignored)


def dummies(_):
    """The model reads one of four one-hot columns."""
    random = np.random.default_rng(0)
    rows = np.float32(np.hstack([random.normal(size=(2000, 8)), np.eye(4)[random.integers(4, size=2000)]]))

    def change(rows, random, where):
        columns = random.integers(9 if where == "ignored" else 0, 12, len(rows))
        rows[np.arange(len(rows)), columns] = random.choice([0, 1, 7, -1e6], len(rows))

    return dense([(random.normal(0, 0.4, (12, 3)) * (np.arange(12) < 9)[:, None], np.zeros(3))]), rows, change


@pytest.fixture(scope="module", params=[images, numbers, mixed_columns, dummies, tokens, strings, tf_idf])
def case(request, tmp_path_factory):
    file, rows, change = request.param(tmp_path_factory.mktemp("model"))
    simulation = SimulatedCourt(0)
    gateway = SimulatedGateway(simulation, simulation.register(file))
    gateway.tint(TrainingSample(rows, probes=rows[:250]), TintOptions(strength=1, thresholds=[(1, 0.5)]))
    served = Model(export.tinted_model(file, gateway.card, gateway.kept(NAME)))

    def changed(where, seed):
        change(odd := rows[:60].copy(), np.random.default_rng(seed), where)
        return odd

    return SimpleNamespace(plain=Model(file), gateway=gateway, export=served, rows=rows[:60], changed=changed)


def chances(scores):
    return np.exp(log_probabilities(scores))


@pytest.mark.parametrize("server", ["gateway", "export"])
def test_a_part_that_the_model_ignores_changes_no_answer(case, server):
    answer = getattr(case, server)
    for seed in range(3):
        odd = case.changed("ignored", seed)
        assert not np.array_equal(odd, case.rows)
        assert np.allclose(chances(case.plain(odd)), chances(case.plain(case.rows)), atol=1e-6)
        assert np.allclose(chances(answer(odd)), chances(answer(case.rows)), atol=1e-5)


@pytest.mark.parametrize("server", ["gateway", "export"])
def test_an_odd_value_in_any_place_is_refused_or_tinted(case, server):
    tint, _ = serving.shared(case.gateway.kept(NAME), case.gateway.card, tokenize=case.plain.tokenize)
    answered = 0
    for row in np.concatenate([case.changed("anywhere", seed) for seed in range(3)])[:, None]:
        try:
            served, plain = getattr(case, server)(row), case.plain(row)
        except InvalidInput:
            continue
        assert 0.01 < np.linalg.norm(tint.features(row, plain)) < 1.501
        if chances(plain).min() > 1e-4:  # a probability of 0 or 1 has no room for a tint
            answered += 1
            assert np.abs(log_probabilities(served) - log_probabilities(plain)).max() > 1e-5
    assert answered > 20


@pytest.mark.parametrize("server", ["gateway", "export"])
def test_an_answer_is_the_same_beside_any_other_rows(case, server):
    answer, random = getattr(case, server), np.random.default_rng(0)

    def is_answered(row):
        try:
            return answer(row[None]) is not None
        except InvalidInput:
            return False

    mates = np.array([*filter(is_answered, case.changed("anywhere", 0)), *case.rows[20:]])
    for row in case.rows[:20]:
        batch = random.permutation(mates)[: random.integers(2, 40)]
        batch[at := random.integers(len(batch))] = row
        assert np.allclose(chances(answer(batch))[at], chances(answer(row[None]))[0], atol=1e-5)


@pytest.mark.parametrize("case", [tokens], indirect=True)
def test_an_export_gives_no_scores_for_tensors_that_no_tokenizer_makes(case):
    """A model may read these as it does the usual tensors: an id of -1 is its last token."""
    session = open_session(
        export.tinted_model(case.gateway.registration.file(), case.gateway.card, case.gateway.kept(NAME))
    )
    ids, mask = case.plain.input_kind.feed(case.rows[:1])
    for odd_ids, odd_mask in ((np.where(ids == ids.max(), -1, ids), mask), (ids, -mask), (ids, 0 * mask)):
        assert np.isnan(session.run(None, {"input_ids": odd_ids, "attention_mask": odd_mask})[0]).all()


@pytest.mark.parametrize("case", [images, tokens], indirect=True)
@pytest.mark.parametrize("settings", [{}, {"INFERENCE_PRECISION_HINT": "bf16"}], ids=["defaults", "bfloat16"])
def test_an_export_agrees_with_the_gateway_under_openvino(case, settings):
    """Its default is bfloat16 where the processor has that, so the model's own scores move a little too."""
    import openvino

    file, kind = case.gateway.registration.file(), case.plain.input_kind
    fed, core = dict(zip(kind.tensors, kind.feed(case.rows), strict=True)), openvino.Core()

    def run(model):
        return log_probabilities(core.compile_model(core.read_model(model), "CPU", settings)(fed)[0])

    theirs = run(export.tinted_model(file, case.gateway.card, case.gateway.kept(NAME))) - run(file)
    ours = log_probabilities(case.gateway(case.rows)) - log_probabilities(case.plain(case.rows))
    assert np.vdot(ours, theirs) / np.linalg.norm(ours) / np.linalg.norm(theirs) > 0.99


@pytest.mark.parametrize("seed", range(5))
def test_a_quantised_models_rows_do_not_sway_each_other(tmp_path, seed):
    random = np.random.default_rng(seed)
    served = Served(tmp_path, dynamically_quantised(random.normal(size=(12, 3)) * 10.0**-seed, np.arange(3)))
    rows = (random.normal(size=(30, 12)) * np.geomspace(0.01, 100, 30)[:, None]).tolist()
    assert served.predict(inputs=rows) == [served.predict(inputs=[row])[0] for row in rows]


def test_a_quantised_encoders_texts_do_not_sway_each_other(tmp_path):
    quantize_dynamic(saved(tmp_path, token_model(tmp_path, 3)), tmp_path / "small.onnx")
    served = Served(tmp_path, (tmp_path / "small.onnx").read_bytes())
    assert served.predict(inputs=TEXTS[:16]) == [served.predict(inputs=[text])[0] for text in TEXTS[:16]]


@pytest.mark.parametrize("batch", ["n", 4])
def test_a_model_that_mixes_rows_only_beside_a_large_one_is_run_row_by_row(batch):
    nodes = [
        ("ReduceMax", "x", "top", {"axes": [0]}),
        ("Max", "top hundred", "scale"),
        ("Div", "x scale", "scores"),
    ]
    ends = [[(name, TensorProto.FLOAT, [batch, 3])] for name in ("x", "scores")]
    model = Model(graph(nodes, *ends, hundred=np.float32(100)).SerializeToString())
    assert np.allclose(model(np.float32([[1, 2, 3], [1e3, 1e3, 1e3]]))[0], [0.01, 0.02, 0.03])


def test_a_function_that_mixes_rows_gets_one_at_a_time():
    model, sizes = Model(random_linear((5,), 3)), []

    def mixing(rows):
        return model(rows / np.abs(rows).max())

    def independent(rows):
        sizes.append(len(rows))
        return model(rows)

    rows = model.input_kind.examples()
    guarded = backends.row_by_row_unless_independent(mixing, model)
    assert np.array_equal(guarded(rows)[:1], mixing(rows[:1]))
    backends.row_by_row_unless_independent(independent, model)(rows)
    assert sizes[-1] == len(rows)


def test_a_border_that_is_narrower_than_a_patch_is_unread(simulation):
    nodes = [("Gather", "x inner", "lines", {"axis": 2}), ("Gather", "lines inner", "middle", {"axis": 3})]
    nodes += [("Flatten", "middle", "flat"), ("MatMul", "flat w", "scores")]
    ends = [("x", TensorProto.FLOAT, ["n", 1, 40, 40])], [("scores", TensorProto.FLOAT, ["n", 3])]
    random = np.random.default_rng(0)
    file = graph(nodes, *ends, inner=np.arange(1, 39), w=np.float32(random.normal(0, 0.1, (38 * 38, 3))))
    rows, gateway = (
        np.float32(random.random((2000, 1, 40, 40))),
        SimulatedGateway(simulation, simulation.register(file.SerializeToString())),
    )
    gateway.tint(TrainingSample(rows, probes=rows[:250]))
    painted = np.pad(rows[:50, :, 1:-1, 1:-1], [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=1)
    assert np.array_equal(gateway(painted), gateway(rows[:50]))
