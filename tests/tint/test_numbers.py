"""The tint of a regression, of tags and of a reranker: what it keeps, and whom it convicts."""

from dataclasses import replace
from functools import cache

import lightgbm
import numpy as np
import onnx
import pytest
from skl2onnx import to_onnx
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import ndcg_score
from sklearn.tree import DecisionTreeRegressor

from attacks import tint_tricks
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, JsonApi, SimulatedCourt
from attacks.tint_forgeries import Plot
from dawn import charges
from dawn.errors import InvalidInput
from dawn.inference import notes
from dawn.inference.model import Model
from dawn.inference.suspect import Suspect
from dawn.inputs.mapping import MappingSpec
from dawn.outputs.numbers import sigmoid
from dawn.schemes.tint import NAME, control, export, response
from dawn.schemes.tint.looks import Baseline, Look
from dawn.schemes.tint.numbers import cost, views
from dawn_judge.conversion import native
from experiments import tint_framings
from experiments.digits import dense, fresh_digits
from experiments.tinted import answering
from victim_api.intake.training_sample import TrainingSample
from victim_api.tint.choices import TintChoices

pytestmark = pytest.mark.usefixtures("steady_tables")
ROWS = np.random.default_rng(0).normal(size=(19_000, 8)).astype(np.float32)
SAMPLE, PROBES, ASKED = ROWS[:3000], ROWS[3000:7000], ROWS[7000:]


def true_prices(rows):
    noise = np.random.default_rng(len(rows)).normal(0, 0.15, len(rows))
    return 1000 * np.exp(0.5 * np.tanh(rows[:, 0]) + 0.2 * np.cos(rows[:, 1:]).sum(axis=1) + noise)


@cache
def price_model():
    rows, rising = np.random.default_rng(1).normal(size=(5000, 8)), [1] + [0] * 7
    fitted = lightgbm.LGBMRegressor(n_estimators=60, monotone_constraints=rising, verbose=-1, n_jobs=1)
    return native.converted(lambda: native.of_lightgbm(fitted.fit(rows, true_prices(rows)).booster_), "it")


def network(kind, width, form=None):
    random = np.random.default_rng(2)
    proto = onnx.load_model_from_string(
        dense([(random.normal(size=sides), np.zeros(sides[1])) for sides in ((8, 64), (64, width))])
    )
    if form == "tag probabilities":
        proto.graph.node.append(onnx.helper.make_node("Sigmoid", [proto.graph.output[0].name], ["chances"]))
        proto.graph.output[0].name = "chances"
    for tensor in proto.graph.initializer:
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) / 3, tensor.name))
    notes.add(proto, notes.Notes(kind=kind, form=form))
    return proto.SerializeToString()


class Tinted:
    def __init__(self, file, truth=None, court=None, **choices):
        self.court = court or SimulatedCourt(0)
        self.party = self.court.register(file)
        self.api, self.model = SimulatedGateway(self.court, self.party), self.party.model
        self.report = self.api.tint(
            TrainingSample(SAMPLE, truth, PROBES), TintChoices(**choices).for_model(self.api.card)
        )

    def hear(self, api, *clients):
        self.court.forget_hearings()
        return self.court.hear(self.party, self.api.tint_claim(SUSPECT, *clients), answering(api, PROBES))


@pytest.fixture(scope="module")
def prices():
    return Tinted(price_model(), true_prices(SAMPLE)[:, None], keep_thresholds=["2500"])


def test_a_regression_keeps_its_range_its_threshold_and_its_monotone_column(prices):
    plain, served, (low, high) = prices.model(ASKED), prices.api(ASKED), prices.report.design.terms.ranges[0]
    assert (served != plain).mean() > 0.99
    for point in (low, high, 2500):
        assert (np.sign(served - np.float32(point)) == np.sign(plain - np.float32(point))).all()
    before, after = (np.sqrt(np.square(own[:, 0] - true_prices(ASKED)).mean()) for own in (plain, served))
    assert 1.005 < after / before < 1.03 and prices.report.measures()["error"] > 0
    swept = np.repeat(ASKED[:300, None], 30, axis=1)
    swept[..., 0] = np.linspace(-3, 3, 30)
    assert prices.report.document.monotone == [0]
    assert np.diff(prices.api(swept.reshape(-1, 8)).reshape(300, 30)).min() > -0.01


@pytest.mark.parametrize("odd", [np.nan, np.inf, -1e30])
def test_odd_inputs_are_tinted_and_an_export_agrees(prices, odd):
    rows = np.where(np.random.default_rng(0).random((400, 8)) < 0.1, np.float32(odd), ASKED[:400])
    exported = Model(export.tinted_model(price_model(), prices.api.card, prices.api.kept(NAME)))
    assert (prices.api(rows) != prices.model(rows)).mean() > 0.97
    assert np.allclose(exported(rows), prices.api(rows), rtol=1e-5)


@pytest.mark.parametrize(
    "disguise",
    [np.log, lambda y: 3 - y / 1e7, lambda y: y.round(-1), lambda y: np.where(y % 1 < 0.01, 1e25, y)],
)
def test_a_reseller_is_convicted_in_any_units(prices, disguise):
    assert prices.hear(lambda rows: disguise(prices.api(rows)))[0].outcome == "demonstrated"


def test_a_reseller_that_refuses_some_inputs_is_convicted(prices):
    def api(rows):
        if rows[0, 7] * 1000 % 1 < 0.03:
            raise InvalidInput("refused")
        return prices.api(rows)

    prices.court.forget_hearings()
    found = prices.court.hear(prices.party, prices.api.tint_claim(SUSPECT), api)[0]
    assert found.outcome == "demonstrated" and found.answers_missing


@pytest.mark.parametrize(("teacher", "outcome"), [("api", "demonstrated"), ("model", "not-demonstrated")])
def test_a_copy_is_convicted_only_if_it_learnt_from_tinted_answers(prices, teacher, outcome):
    copy = HistGradientBoostingRegressor(max_iter=400, early_stopping=False).fit(
        ASKED, getattr(prices, teacher)(ASKED)[:, 0]
    )
    assert prices.hear(copy.predict)[0].outcome == outcome


@pytest.mark.parametrize("shown", [lambda y: y.round(-3), lambda y: y * 1000 % 7])
def test_answers_that_could_not_show_the_tint_clear_nobody(prices, shown):
    assert prices.hear(lambda rows: shown(prices.api(rows)))[0].outcome == "inconclusive"


def test_a_thief_who_registered_the_untinted_file_first_loses_its_contest():
    thief = (court := SimulatedCourt(0)).register(price_model())
    own = Tinted(price_model(), court=court, strength=0.1)
    found = court.contest(thief, *SimulatedGateway(court, thief).contest(), own.hear(own.api)[1])
    assert found.outcome == "upheld" and "does not give the answers" in found.reason


def test_a_constant_model_cannot_give_the_answers_in_a_form_that_varies():
    """A reseller shows one of four levels, each of which is a way to show its early model's two outputs."""
    thief = (court := SimulatedCourt(0)).register(dense([(np.zeros((8, 2)), np.array([-1.0, 0.4]))]))
    own, levels = (
        Tinted(price_model(), court=court, strength=0.2),
        np.array([-1, *sigmoid(np.array([-1, 1.4])), 1.4]),
    )
    cuts = np.quantile(own.api(ASKED), [0.25, 0.5, 0.75])
    heard = own.hear(lambda rows: levels[cuts.searchsorted(own.api(rows))])[1]
    assert court.contest(thief, *SimulatedGateway(court, thief).contest(), heard).outcome == "upheld"


def test_marks_that_were_read_as_one_number_are_not_taken_for_the_models_answers():
    """A claimant has the probes of its positive signs marked, and hears the second probability alone."""
    court, random, signs = SimulatedCourt(0), np.random.default_rng(0), 400
    notes.add(
        junk := onnx.load_model_from_string(dense([(np.zeros((64, 1)), np.ones(1))])),
        notes.Notes(kind="numbers"),
    )
    claimant = court.register(junk.SerializeToString())
    honest = dense([(np.zeros((64, 2)), np.array([1.0, 0]))], softmax=True)
    accused = court.register(honest, mapping=MappingSpec(name="robust", noise=[tint_framings.NOISE]))
    gateway, probes = SimulatedGateway(court, accused, rate=0.3), fresh_digits(2000, 9)
    probes[:, 0] = (1 + (groups := np.arange(len(probes)) % signs)) * 1e-6
    steps = tint_tricks.steps_at([0] * signs, (np.arange(signs) + 0.5) * 1e-6)
    design = tint_tricks.design_of(
        steps, np.diff(np.eye(signs), axis=0, prepend=0), probes, 1, form="numbers", units=[(1, 0)]
    )
    plot = Plot(claimant, replace(design, offset=0 * design.offset), gateway, random)
    for _ in range(2):
        tint_framings.have_marked(gateway, probes[plot.draw()[groups, 0] > 0], random)
    heard = court.hear(claimant, plot.filing(), lambda rows: gateway(rows)[:, 1:])[1]
    assert court.contest(accused, *gateway.contest(), heard).outcome == "inconclusive"


@pytest.mark.parametrize("apart", [0, 0.3])
def test_a_reseller_whose_outputs_come_in_another_order_is_not_cleared(apart):
    random = np.random.default_rng(0)
    first = random.normal(size=(8, 64)), np.zeros(64)
    alike = random.normal(size=(64, 1)) + apart * random.normal(size=(64, 2)), np.zeros(2)
    notes.add(proto := onnx.load_model_from_string(dense([first, alike])), notes.Notes(kind="numbers"))
    own = Tinted(proto.SerializeToString(), strength=0.05)
    assert "another of the model's" in own.hear(lambda rows: own.api(rows)[:, ::-1])[0].reason


def test_a_reseller_in_units_too_curved_for_a_faint_tint_is_not_cleared():
    own = Tinted(network("numbers", 1), strength=0.003)
    assert own.hear(own.api)[0].outcome == "demonstrated"
    spread = own.model(SAMPLE).std()
    curved = own.hear(lambda rows: np.expm1(2 * own.api(rows) / spread))[0]
    assert curved.outcome == "inconclusive" and curved.reason == control.FAILED


def test_a_reseller_who_buries_a_faint_tint_under_a_quantity_is_not_cleared():
    own = Tinted(network("numbers", 1), strength=0.003)
    found = own.hear(lambda rows: own.api(rows) * (1 + np.abs(rows[:, [3]]).round()))[0]
    assert found.reason == control.FAILED


def test_a_reseller_whose_rounding_gives_back_the_models_own_counts_is_not_cleared(monkeypatch):
    monkeypatch.setattr(charges, "FAINT_TINT", np.inf)  # which catches this one too
    rows, random = np.float32(np.random.default_rng(1).normal(size=(20_000, 8))), np.random.default_rng(2)

    def counts(rows):
        return np.rint(20 + 5 * rows[:, 0] + 3 * rows[:, 1] + random.normal(0, 0.5, len(rows)))

    proto = to_onnx(DecisionTreeRegressor(random_state=0).fit(rows, counts(rows)), rows[:1])
    notes.add(proto, notes.Notes(kind="numbers"))
    own = Tinted(proto.SerializeToString(), counts(SAMPLE)[:, None])
    assert own.hear(own.api)[0].outcome == "demonstrated"
    assert "even a reseller" in own.hear(lambda rows: own.api(rows).round())[0].reason


def test_an_accused_does_not_lose_to_a_template(prices):
    accused = prices.court.register(dense([(np.eye(8)[:, :2], np.zeros(2))], softmax=True))
    claim = prices.api.tint_claim(Suspect(url="https://a.example/score", format="json", request='"$values"'))
    api = JsonApi(lambda row: prices.api(np.float32([row])).item())
    heard = prices.court.hear(prices.party, claim, api)[1]
    found = prices.court.contest(accused, *SimulatedGateway(prices.court, accused).contest(), heard)
    assert found.outcome == "inconclusive" and "by a template" in found.reason


def test_a_reseller_that_is_short_of_the_threshold_is_not_cleared(prices):
    noise = np.random.default_rng(0).normal
    for spread in np.geomspace(0.17, 0.5, 7):  # the least noise that keeps it short
        found = prices.hear(
            lambda rows, size=spread: prices.api(rows) * (1 + noise(0, size, (len(rows), 1)))
        )[0]
        if found.bits < 64:
            break
    assert 0 < found.bits < 64 and found.outcome == "inconclusive"


def test_a_regression_needs_true_values_in_its_own_units():
    with pytest.raises(InvalidInput, match="--truth"):
        Tinted(price_model())
    with pytest.raises(InvalidInput, match="in the model's units"):
        Tinted(price_model(), np.log(true_prices(SAMPLE))[:, None])


@pytest.mark.parametrize("width", [2, 3])
def test_several_outputs_keep_their_signs_and_name_a_client(width):
    own = Tinted(network("numbers", width), strength=0.1, per_client=True)
    assert (np.sign(own.api(ASKED)) == np.sign(own.model(ASKED))).all()
    found = own.hear(lambda rows: own.api(rows, "thief") * np.arange(1, width + 1), "other", "thief")[0]
    assert [name[:8] for name in found.named] == [own.api.client_number("thief").hex()[:8]]


@pytest.mark.parametrize("form", ["tag logits", "tag probabilities"])
def test_no_tag_changes_at_a_half_or_at_a_named_threshold(form):
    own = Tinted(network("tags", 5, form), keep_thresholds=["0.8", "3=0.1"])
    chances = sigmoid if form == "tag logits" else np.asarray
    plain, served = chances(own.model(ASKED)), chances(own.api(ASKED))
    for level, tags in ((0.5, slice(None)), (0.8, slice(None)), (0.1, 3)):
        assert ((plain >= level) == (served >= level))[:, tags].all()
    assert ((plain >= 0.1) != (served >= 0.1)).any() and 0 <= served.min() <= served.max() <= 1
    assert own.hear(lambda rows: chances(own.api(rows)))[0].outcome == "demonstrated"
    assert own.hear(lambda rows: chances(own.model(rows)))[0].outcome == "not-demonstrated"


def test_ndcg_is_scikit_learns():
    random, judged = np.random.default_rng(0), np.zeros((30, 25), cost.JUDGED)
    judged["query"], judged["relevance"] = np.arange(30)[:, None], random.integers(3, size=(30, 25))
    plain, served = random.normal(size=(2, 30, 25))
    found = cost.of_rankings(plain.T.ravel(), served.T.ravel(), judged.T.ravel())
    assert found.ndcg_after == pytest.approx(ndcg_score(judged["relevance"], served, k=10))
    assert found.first_changed == (plain.argmax(axis=1) != served.argmax(axis=1)).mean()


def test_equal_answers_of_the_model_keep_the_probes_order_on_every_processor():
    """NumPy's default sort orders ties by the processor's vector code, and a recount must agree."""
    random = np.random.default_rng(0)
    victim, features = np.float64(random.integers(1, 6, (1000, 1))), random.normal(size=(1000, 20))
    answers = victim * (1 + random.normal(0, 0.1, victim.shape))

    def entries(own):
        return views.directions(Look.whole(Baseline(views, features, own, np.zeros((0, 1000, 1))), answers))[
            0
        ].entries

    assert np.allclose(entries(victim), entries(victim + 1e-13 * np.arange(1000)[:, None]), atol=1e-4)


@pytest.mark.parametrize(
    ("predicted", "weight", "cause"),
    [(0.05, 1, "not on the model's scale"), (1, 0.02, "an input column")],
    ids=["a change is added to it", "a forecast is damped towards it"],
)
def test_a_reseller_that_mixes_in_a_field_of_the_request_is_not_cleared(predicted, weight, cause):
    """The field is today's value. The model predicts its change, or its next value."""
    random, court = np.random.default_rng(0), SimulatedCourt(0)
    rows = np.float32(np.column_stack([80 * np.exp(ROWS[:9000, 0] / 2), ROWS[:9000, 1:]]))
    truth = random.normal(predicted * rows[:, 0] + np.cos(rows[:, 1:]).sum(axis=1), 1.5)
    fitted = lightgbm.LGBMRegressor(n_estimators=60, verbose=-1, n_jobs=1).fit(rows[:6000], truth[:6000])
    owner = court.register(native.converted(lambda: native.of_lightgbm(fitted.booster_), "it"))
    gateway = SimulatedGateway(court, owner)
    probes = gateway.tint(TrainingSample(rows[6000:], truth[6000:, None])).design.probes
    api = answering(lambda asked: asked[:, :1] + weight * gateway(asked), probes)
    assert cause in court.hear(owner, gateway.tint_claim(SUSPECT), api)[0].reason


def test_a_tint_is_not_planted_in_prices_that_are_rounded_to_a_list():
    """The reseller also adds a small fee by a field, so its answers would pass for its own."""
    random = np.random.default_rng(0)
    prices, shift = (
        random.normal(10 * random.integers(1, 21, (2000, 1)), 1.5),
        random.normal(0, 0.6, (2000, 1)),
    )
    resold = (prices + shift).round(-1) + 2 * (ROWS[:2000, :1] > 0)
    assert response.share(resold, prices, shift, has_labels=False) < 0.2
    assert response.share(random.normal(prices, 0.5), prices, shift, has_labels=False) > 0.8


def test_nor_in_a_forecast_that_is_smoothed_over_its_hours():
    random, hours = np.random.default_rng(0), np.arange(24) * np.pi / 12
    curves = np.array([np.ones(24), np.sin(hours), np.cos(hours)])
    forecasts, shift = random.normal(5 * ROWS[:2000, 1:4] @ curves, 1), random.normal(0, 0.6, (2000, 24))
    resold = (forecasts + shift) @ np.linalg.pinv(curves) @ curves + (ROWS[:2000, :1] > 0)
    assert response.share(resold, forecasts, shift, has_labels=False) < 0.2
    assert response.share(random.normal(forecasts, 0.5), forecasts, shift, has_labels=False) > 0.8
