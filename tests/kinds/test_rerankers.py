"""Pairs of texts, long texts and tags, from folders and over the routes that their clients use."""

import numpy as np
import openai
import pytest
import transformers
from sentence_transformers import CrossEncoder

from dawn.errors import InvalidInput, TooLarge
from dawn.inference import descriptions
from dawn.inference.endpoint import Endpoint
from dawn.inference.remote import Remote
from dawn.inference.sessions import open_session
from dawn.outputs.numbers import sigmoid
from dawn_judge.conversion import huggingface
from tests.kinds.cases import Served, phrases, token_model
from tests.kinds.folders import bert
from tests.support import scripted
from victim_api.serving import backends

QUERY, *TEXTS = phrases()[0][:6]
LONG = " ".join(phrases()[0][:300])
PAIRS = [{"text": QUERY, "text_pair": text} for text in TEXTS]


@pytest.fixture(scope="module")
def reranker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reranker")
    (library := CrossEncoder(str(bert(folder, num_labels=1)), device="cpu")).save(str(folder))
    return Served(folder, huggingface.convert(folder)), library


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    names = {"id2label": dict(enumerate("abc")), "problem_type": "multi_label_classification"}
    folder = bert(tmp_path_factory.mktemp("tagger"), **names)
    return Served(folder, huggingface.convert(folder)), transformers.pipeline(
        "text-classification", str(folder), device="cpu"
    )


def test_both_spellings_give_the_librarys_ranking(reranker):
    served, library = reranker
    right = library.rank(QUERY, texts := [*TEXTS, LONG])
    order, scores = [own["corpus_id"] for own in right], [own["score"] for own in right]
    given = served.post("/rerank", {"query": QUERY, "texts": texts, "return_text": True})
    assert [own["text"] for own in given] == [texts[at] for at in order]
    assert np.allclose([own["score"] for own in given], scores, atol=1e-4)
    raw = served.post("/rerank", {"query": QUERY, "texts": texts, "raw_scores": True})
    assert np.allclose(sigmoid(np.array([own["score"] for own in raw])), scores, atol=1e-4)
    for route in ("/rerank", "/v1/rerank", "/v2/rerank"):
        results = served.post(route, {"model": "m", "query": QUERY, "documents": texts, "top_n": 2})[
            "results"
        ]
        assert [own["index"] for own in results] == order[:2]
        assert np.allclose([own["relevance_score"] for own in results], scores[:2], atol=1e-4)
    assert "a query and a document" in served.refuses("/predict", inputs=QUERY)


@pytest.mark.parametrize("format", ["cohere", "tei", "huggingface", "oip", "tf-serving", "mlflow"])
def test_a_proxy_gets_the_logits_through_any_format(reranker, format):
    model = (served := reranker[0]).prepared.model
    shown, rows = backends.served_model(model, b"", "m", 1, [], "scores"), model.input_kind.rows(PAIRS)
    with scripted(served.relay) as url:
        upstream = backends.proxy(Endpoint(url=url, format=format, model="m"), model, shown)[0]
        assert np.allclose(upstream(rows), model(rows), atol=1e-3)


def test_two_results_for_one_document_are_refused(reranker):
    own, results = (
        reranker[0].prepared.model,
        [{"index": 0, "relevance_score": score} for score in (0.9, 0.1)],
    )
    with scripted(lambda *_: (200, {}, {"results": results})) as url:
        remote = Remote(Endpoint(url=url, format="cohere"), expected=own.answers, sent=own.input)
        with pytest.raises(InvalidInput, match="one result for each"):
            remote(own.input_kind.rows(PAIRS[:1]))


def test_tags_of_a_text_a_long_text_and_a_pair_are_the_pipelines(tagger):
    served, pipeline = tagger
    given = [QUERY, LONG, PAIRS[0], {"text": LONG, "text_pair": LONG[::-1]}]
    ours = served.post("/", {"inputs": given})
    listed = [list(own.values()) if isinstance(own, dict) else [own] for own in given]
    assert served.post("/predict", {"inputs": listed}) == ours
    for own, right in zip(ours, pipeline(given, top_k=None, truncation=True), strict=True):
        assert [tag["label"] for tag in own] == [tag["label"] for tag in right]
        assert np.allclose([tag["score"] for tag in own], [tag["score"] for tag in right], atol=1e-4)
    assert [tag["label"] for tag in served.post("/predict", {"inputs": listed[2]})] == [
        tag["label"] for tag in ours[2]
    ]


def test_a_client_of_single_texts_need_not_send_token_types(tagger):
    own = tagger[0].prepared
    rows = own.model.input_kind.rows(TEXTS[:1])
    fed = dict(zip(("input_ids", "attention_mask"), own.model.input_kind.feed(rows), strict=True))
    assert np.allclose(open_session(own.file).run(None, fed)[0], own.model(rows))


@pytest.fixture
def embedder(tmp_path):
    return Served(tmp_path, token_model(tmp_path, 8), embedding="none")


def test_openais_and_azures_own_clients(embedder):
    with scripted(embedder.relay) as url:
        plain = openai.OpenAI(base_url=f"{url}/v1", api_key="key")
        azure = openai.AzureOpenAI(azure_endpoint=url, api_key="key", api_version="2024-10-21")
        assert len(plain.embeddings.create(model="m", input=[QUERY] * 2048).data) == 2048
        assert (
            azure.embeddings.create(model="m", input=QUERY).data
            == plain.embeddings.create(model="m", input=QUERY).data
        )
        with pytest.raises(openai.BadRequestError) as refusal:
            plain.embeddings.create(model="m", input=[[1, 2]])
    assert "check_embedding_ctx_length" in refusal.value.body["message"]


def test_embed_nests_and_normalises(embedder):
    (vector,), (plain,) = (
        embedder.post("/embed", {"inputs": QUERY} | more) for more in ({}, {"normalize": False})
    )
    assert np.allclose(vector, plain / np.linalg.norm(plain)) and abs(np.linalg.norm(plain) - 1) > 0.01
    assert embedder.client.get("/info").json["model_type"] == {"embedding": {}}


@pytest.mark.parametrize(
    ("path", "more"),
    [
        ("/v1beta/openai/embeddings", {"format": "openai", "model": "m"}),
        ("/openai/deployments/m/embeddings?api-version=2024-10-21", {}),
    ],
)
def test_an_openai_style_route_at_another_path(embedder, path, more):
    def answer(request, body):
        request.path = "/v1/embeddings" if request.path == path else "/elsewhere"
        return embedder.relay(request, body)

    model = embedder.prepared.model
    with scripted(answer) as url:
        endpoint, rows = (
            Endpoint.parse(descriptions.tidy({"url": url + path} | more), ""),
            model.input_kind.rows(TEXTS),
        )
        assert np.allclose(Remote(endpoint, None, 5, model.answers, model.input)(rows).scores, model(rows))


def test_a_proxy_splits_a_request_and_passes_a_refusal_on(embedder):
    def answer(request, body):
        if body.count(b'","') >= 32 or b"forbidden" in body:
            return 413 if b"long" in body else 422, {}, {"error": "an inner secret"}
        return embedder.relay(request, body)

    model = embedder.prepared.model
    shown, rows = backends.served_model(model, b"", "m", 1, [], "scores"), model.input_kind.rows
    with scripted(answer) as url:
        upstream = backends.proxy(Endpoint(url=url, format="tei"), model, shown)[0]
        assert np.allclose(upstream(many := rows(phrases()[0][:100])), model(many), atol=1e-5)
        with pytest.raises(InvalidInput, match=r"^the model's server refused input 5 with HTTP 422$"):
            upstream(rows([*TEXTS, "forbidden"]))
        with pytest.raises(TooLarge):
            upstream(rows(["forbidden and long"]))
