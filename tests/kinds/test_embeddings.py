"""APIs of embeddings: their formats, their tint, its hearing and its contest."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import openai
import pytest
from onnx.numpy_helper import to_array

from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, SimulatedCourt
from benchmarks.copies import bag_of_words
from dawn.charges import THRESHOLD
from dawn.errors import InvalidInput
from dawn.inference.model import Model
from dawn.inference.remote import Remote
from dawn.inference.suspect import Suspect
from dawn.outputs.embedding import unit
from dawn.schemes.count import count, counts
from dawn.schemes.tint import NAME, control, directions, export, reseller, reworking, serving
from dawn.schemes.tint.design import table
from dawn.schemes.tint.looks import Look
from dawn.schemes.tint.options import TintOptions
from experiments.digits import dense, fresh_digits
from experiments.tint_parties import as_embedding
from tests.kinds.cases import Served, phrases, token_model, tokenizer
from tests.support import scripted
from victim_api.intake.training_sample import TrainingSample
from victim_api.tint import rehearsal

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("steady_tables")]
TEXTS, QUERIES = phrases()[0][:2000], phrases()[0][2000:8000]
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(64, 64)))[0]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embeddings")
    return Served(folder, token_model(folder, 48), embedding="none")


@pytest.fixture(scope="module")
def theft(served):
    simulation, kind, file = SimulatedCourt(0), served.prepared.model.input_kind, served.prepared.file
    early = simulation.register(bag_of_words(QUERIES[:300], np.eye(48)[np.arange(300) % 48], 0, True, 4, 1))
    gateway = SimulatedGateway(simulation, owner := simulation.register(file))
    done = gateway.tint(
        TrainingSample(kind.rows(TEXTS), probes=kind.rows(TEXTS[:1400])), TintOptions(per_client=True)
    )
    copy = bag_of_words(QUERIES, gateway(kind.rows(QUERIES), "thief"), 1, True, 64, 8)
    gateway(kind.rows(TEXTS[:1]), "honest")

    def hear(api, *clients):
        return simulation.hear(owner, gateway.tint_claim(SUSPECT, *clients), api)

    return SimpleNamespace(
        simulation=simulation,
        owner=owner,
        gateway=gateway,
        done=done,
        copy=copy,
        hear=hear,
        early=early,
        kind=kind,
    )


def test_openais_own_client(served):
    model = served.prepared.model
    plain = model(model.input_kind.rows(TEXTS[:3]))
    with scripted(served.relay) as url:
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)

        def ask(given, **options):
            return client.embeddings.create(model="m", input=given, **options)

        for options in ({}, {"encoding_format": "float"}):  # by default it asks for base64
            assert np.allclose([each.embedding for each in ask(TEXTS[:3], **options).data], plain, atol=1e-6)
        assert np.allclose(ask(TEXTS[0], dimensions=8).data[0].embedding, unit(plain[:, :8])[0], atol=1e-6)
        assert ask("the value").usage.total_tokens == 4 and [each.id for each in client.models.list()] == [
            "m"
        ]
        for given, options in (([1, 2], {}), ("a", {"dimensions": 49}), ("a", {"encoding_format": "hex"})):
            with pytest.raises(openai.BadRequestError):
                ask(given, **options)
        with pytest.raises(openai.NotFoundError):
            client.embeddings.create(model="other", input="a")


@pytest.mark.parametrize("format", ["openai", "huggingface", "oip", "mlflow", "tf-serving", "torchserve"])
def test_the_judge_reads_embeddings_in_each_format(served, theft, format):
    card, rows = theft.gateway.card, theft.kind.rows(TEXTS[:3])
    with scripted(served.relay) as url:
        remote = Remote(Suspect(url=url, model="m", format=format), expected=card.answers, sent=card.input)
        assert np.allclose(remote(rows).scores, served.prepared.model(rows), atol=1e-6)


def test_tokens_are_pooled_as_the_owner_says(tmp_path):
    file, texts = token_model(tmp_path, 6, pooled=False), ["the name of a value", "is"]
    mean, first = (Served(tmp_path, file, embedding=each) for each in ("mean", "first"))
    rows, dense, _ = map(to_array, file.graph.initializer)
    start, of_word, end = rows[tokenizer().encode("is").ids] @ dense
    assert np.allclose(first.post("/", {"inputs": texts}), start, atol=1e-5)
    assert np.allclose(
        mean.post("/pipeline/feature-extraction/m", {"inputs": texts})[1],
        (start + of_word + end) / 3,
        atol=1e-5,
    )
    for options in ({}, {"embedding": "none"}):
        with pytest.raises(InvalidInput, match="mean or first"):
            Served(tmp_path, file, **options)


def test_the_tint_keeps_each_length_and_a_cosine_of_098(served, theft):
    rows = theft.kind.rows(QUERIES)
    plain, tinted = served.prepared.model(rows), theft.gateway(rows, "thief")
    assert np.allclose(np.linalg.norm(plain, axis=1), np.linalg.norm(tinted, axis=1), rtol=1e-5)
    assert 0.98 <= (unit(plain) * unit(tinted)).sum(axis=1).min() <= theft.done.cost.mean_cosine < 0.99

    gateway = theft.gateway
    tint, signs = serving.shared(gateway.kept(NAME), gateway.card, tokenize=theft.kind.tokenize)
    exported = Model(export.tinted_model(served.prepared.file, gateway.card, gateway.kept(NAME)))
    assert np.allclose(exported(rows), tint(rows, plain, tint.weights(signs)), atol=1e-4)


@pytest.mark.parametrize(
    "shown", [np.eye(48), ROTATION[:48], ROTATION[:48, :24]], ids=["plain", "wider", "cut"]
)
def test_a_copy_is_demonstrated_in_any_space(theft, shown):
    copy = Model(theft.copy)
    finding, _ = theft.hear(lambda rows: copy(rows) @ shown)
    assert finding.outcome == "demonstrated" and finding.effect.view.endswith("embeddings")


def test_a_claim_names_the_client_and_the_thief_loses_its_contest(theft):
    finding, heard = theft.hear(Model(theft.copy), "honest", "thief")
    assert finding.named == [theft.gateway.client_number("thief")[:4].hex() + "00" * 12]
    for party, cause in (
        (theft.simulation.register(theft.copy), "not on the board before"),
        (theft.early, "does not give the answers"),
    ):
        found = theft.simulation.contest(party, *SimulatedGateway(theft.simulation, party).contest(), heard)
        assert found.outcome == "upheld" and cause in found.reason


def test_an_earlier_model_with_a_tint_of_its_own_overturns_but_hides_no_copy(served):
    """The API is built to follow the claimant's table, which stands in for any framing."""
    simulation, kind = SimulatedCourt(1), served.prepared.model.input_kind
    material = TrainingSample(kind.rows(TEXTS), probes=kind.rows(TEXTS[:250]))
    gateway = SimulatedGateway(simulation, owner := simulation.register(served.prepared.file))
    gateway.tint(material)
    accused = simulation.register(export.tinted_model(owner.file, gateway.card, gateway.kept(NAME)))
    (own := SimulatedGateway(simulation, accused)).tint(material)
    finding, heard = simulation.hear(owner, gateway.tint_claim(SUSPECT), own)
    assert finding.outcome == "demonstrated"
    assert simulation.contest(accused, *own.contest(), heard).outcome == "upheld"

    entry = simulation.board[accused.owner, accused.commitment]
    simulation.board[accused.owner, accused.commitment] = entry.model_copy(update={"order": 0})
    assert simulation.contest(accused, *own.contest(), heard).outcome == "overturned"
    without_tint = SimulatedGateway(simulation, accused).contest()
    assert simulation.contest(accused, *without_tint, heard).outcome == "upheld"


def test_independent_apis_are_not_demonstrated(served, theft):
    untinted = theft.hear(served.prepared.model)[0]
    assert untinted.bits < 0
    # Its answers are so like the gateway's that a CPU's rounding decides whether they pass for its own.
    assert untinted.outcome == "not-demonstrated" or untinted.reason == reworking.POSSIBLE
    assert "the same vector" in theft.hear(lambda rows: np.ones((1, 5)))[0].reason
    ragged = theft.hear(lambda rows: served.prepared.model(rows)[:, : 2 + rows[0, 0] % 40])[0]
    assert ragged.bits < 0 and ragged.outcome == "inconclusive"


def test_other_tables_keep_to_the_bound(served, theft):
    design, random = theft.done.design, np.random.default_rng(0)
    tint = serving.shared(theft.gateway.kept(NAME), theft.gateway.card, tokenize=theft.kind.tokenize)[0]
    baseline = tint.baseline(served.prepared.model(design.probes))
    found = directions.of(Look.whole(baseline, unit(Model(theft.copy)(design.probes))))
    tables = (table(random.bytes(16), design.dimensions, 48) for _ in range(1000))
    measured = list(counts(found, tables))
    assert (
        sum(each.bits >= 3 for each in measured) <= 125 and 0.8 < np.std([each.z for each in measured]) < 1.1
    )


def test_a_rehearsal_convicts(served, theft):
    rows, random = theft.kind.rows(QUERIES[:1500]), np.random.default_rng(0)
    model = served.prepared.model
    done = rehearsal.of(
        theft.gateway.card, model, theft.done.design, rows, None, random, print, (model, None)
    )
    assert done.copies[0].probes and done.copies[0].agreement > 0.7


def look_and_table(served, theft):
    tint, signs = serving.shared(theft.gateway.kept(NAME), theft.gateway.card, tokenize=theft.kind.tokenize)
    probes = theft.done.design.probes[:250]
    answers = unit(theft.gateway(probes).astype(float))
    return Look.whole(
        tint.baseline(served.prepared.model(theft.done.design.probes)).of(np.arange(250)), answers
    ), signs


def test_a_few_outliers_do_not_drown_answers_that_were_shrunk(served, theft):
    look, signs = look_and_table(served, theft)
    shrunk = 1 + 1e-4 * look.answers
    shrunk[:5] = np.random.default_rng(0).normal(size=(5, 48))
    assert count(directions.of(replace(look, answers=shrunk)), signs).bits > 2 * THRESHOLD


def test_rounding_decides_no_direction_where_the_model_spans_few_dimensions(served, theft):
    look, random = look_and_table(served, theft)[0], np.random.default_rng(0)
    narrow = look.baseline.victim @ ROTATION[:48, :8] @ ROTATION[:48, :8].T

    def rotated(victim):
        found = directions.of(replace(look, baseline=replace(look.baseline, victim=victim)))
        return next(direction.entries for direction in found if direction.view == "rotated embeddings")

    first, second = (rotated(narrow * (1 + 1e-7 * random.normal(size=narrow.shape))) for _ in range(2))
    assert np.linalg.norm(first - second) < 1e-3


def test_a_reseller_of_packed_bits_is_not_cleared_of_a_faint_tint(simulation, monkeypatch):
    monkeypatch.setattr("dawn.charges.FAINT_TINT", np.inf)  # which catches this one too
    random = np.random.default_rng(0)
    layers = [(random.normal(0, 0.1, sides), np.zeros(sides[1])) for sides in ((64, 512), (512, 384))]
    gateway = SimulatedGateway(simulation, owner := simulation.register(as_embedding(dense(layers))))
    gateway.tint(
        TrainingSample(fresh_digits(2000, 1), probes=fresh_digits(300, 2)), TintOptions(strength=0.1)
    )
    finding = simulation.hear(
        owner, gateway.tint_claim(SUSPECT), lambda rows: np.float32(np.packbits(gateway(rows) > 0, axis=1))
    )[0]
    assert finding.outcome == "inconclusive" and finding.reason == control.FAILED


@pytest.mark.parametrize("width", [1536, 256, 40])
def test_a_simulated_reseller_is_cut_as_the_suspect_is_however_few_the_probes(width):
    served = np.random.default_rng(0).normal(size=(250, 1536))
    assert reseller._as_embeddings(served, served[:, :width]).shape == (250, width)


def test_a_simulated_reseller_keeps_only_signs_if_the_suspect_quantises_each_column():
    served = np.random.default_rng(0).normal(size=(300, 32))
    decoded = unit(np.where(served > 0, served.max(axis=0), served.min(axis=0)))
    assert len(np.unique(reseller._as_embeddings(served, decoded))) == 2
