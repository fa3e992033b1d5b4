"""From a library's own file to a verdict on a custom route, and on a stolen file, before a real judge."""

import itertools
import json
from hashlib import sha3_256
from types import SimpleNamespace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import requests
from sklearn.neural_network import MLPClassifier

from dawn import limits, verdict
from dawn.inference import onnx_file
from dawn.inference.model import Model
from dawn.inference.suspect import Suspect
from dawn_judge import Owner, TintChoices
from dawn_judge.conversion import huggingface
from tests.kinds.cases import phrases
from tests.kinds.folders import bert
from tests.support import Party, scripted

pytestmark = pytest.mark.filterwarnings("ignore")
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 6)).round(3), columns=list("abcdef"))
RENT = 900 + 100 * np.cos(FRAME).sum(axis=1) + np.random.default_rng(1).normal(0, 40, len(FRAME))
RENAMED = {name: f"Their {name}" for name in FRAME}


@pytest.fixture(scope="module")
def owner(court, tmp_path_factory):
    party = Party(tmp_path_factory.mktemp("owner"), court.file)
    fitted = lightgbm.LGBMRegressor(n_estimators=50, verbose=-1).fit(FRAME[:3000], RENT[:3000])
    fitted.booster_.save_model(model := party.folder / "rent.txt")
    FRAME[3000:].assign(rent=RENT).to_json(
        sample := party.folder / "rows.jsonl", orient="records", lines=True
    )
    done = party("protect", model, "--sample", sample, "--truth-column", "rent")
    party("model", "export", stolen := party.folder / "stolen.onnx")
    return SimpleNamespace(party=party, done=done, model=model, sample=sample, stolen=stolen)


def custom_route(answer_of):
    def answer(request, body):
        try:
            row = [json.loads(body)["customer"][name] for name in RENAMED.values()]
        except KeyError as error:
            return 422, {}, {"detail": f"field required: {error}"}
        return (
            (200, {}, {"result": [{"risk": answer_of(np.float32([row]))}]})
            if request.path == "/score"
            else (404, {}, {})
        )

    return scripted(answer)


def described(party, url, columns=RENAMED, more=""):
    text = f'url = "{url}/score"\nformat = "json"\nrequest = {{ customer = "$columns" }}\n{more}\n'
    text += 'answer = "/result/0/risk"\nrequests_per_second = 1000\n[columns]\n'
    return party.write(
        "suspect.toml", text + "".join(f'{ours} = "{theirs}"\n' for ours, theirs in columns.items())
    )


def test_the_gateway_serves_what_the_export_does_also_for_csv(owner):
    key = owner.party("client", "add", "customer")["key"]
    with owner.party.start("gateway", "up") as gateway:
        headers = {"api-key": key, "Content-Type": "text/csv"}
        reply = requests.post(
            f"{gateway.url}/invocations", FRAME[list("fedcba")][:50].to_csv(), headers=headers
        )
        too_many = requests.post(f"{gateway.url}/invocations", "," * (limits.CSV_CELLS + 1), headers=headers)
        assert too_many.status_code == 413
        page = requests.get(f"{gateway.url}/owner", auth=("", owner.party.home.operator_key.read_text()))
    assert np.allclose(reply.json()["predictions"], Model(owner.stolen.read_bytes())(np.float32(FRAME[:50])))
    assert f"{owner.done['cost']['outputs'][0]['error_after']:.5g}" in page.text


def test_a_rehearsal_convicts_a_wide_network(owner):
    copies = owner.party("rehearse", "--sample", owner.sample)["copies"]
    assert (
        copies[-1]["copy_kind"] == "a wide network" and copies[-1]["probes"] and copies[-1]["agreement"] > 0.9
    )


def test_a_thief_behind_a_custom_route_with_renamed_columns(owner):
    party, stolen = owner.party, Model(owner.stolen.read_bytes())
    with custom_route(lambda row: round(float(np.log(stolen(row)[0, 0])), 5)) as url:
        wrong = party.fails("claim", "--check", "--suspect", described(party, url, RENAMED | {"c": "see"}))
        assert "HTTP 422" in wrong and "field required: 'Their c'" in wrong
        found = party("claim", "--suspect", described(party, url))
    assert found["outcome"] == "demonstrated" and found["description"]["columns"] == RENAMED
    assert "Their c" in (party.home.verdicts / f"{found['case']}.html").read_text()
    assert party("verdict", "recount", party.home.verdicts / f"{found['case']}.json")


def test_a_stolen_file_is_run_in_the_sandbox(owner, party):
    found = owner.party("claim", "--suspect", owner.stolen)
    assert found["outcome"] == "demonstrated" and verdict.FILE in found["meaning"]
    assert found["suspect"]["url"] == f"sha3-256:{sha3_256(owner.stolen.read_bytes()).hexdigest()}"
    page = (owner.party.home.verdicts / f"{found['case']}.html").read_text()
    assert "says nothing of where it came from" in page and "your API" not in page

    (thief := party())("model", "register", owner.stolen)
    assert thief("contest", found["case"], owner.stolen, "--anyway")["outcome"] == "rejected"


def test_a_timing_is_never_read_in_place_of_a_missing_prediction(owner):
    numbers = itertools.count(1)

    def answer(*_):
        is_failing = (number := next(numbers)) % 20 == 0
        row = {"prediction": None if is_failing else number / 3, "took": 30}
        return 200, {}, {"predictions": [row]}

    with scripted(answer) as url:
        found = owner.party.claim(Suspect(url=url, format="mlflow", requests_per_second=1000))
    assert found["outcome"] == "inconclusive" and "lacked the output" in found["reason"]


def test_a_lone_field_of_another_name_is_never_read_as_the_number(owner):
    numbers = itertools.count(1)

    def answer(*_):
        return 200, {}, {"served": False} if (number := next(numbers)) % 20 == 0 else {"rent": number / 3}

    with scripted(answer) as url:
        suspect = Suspect(url=url, format="json", request='{"row": "$values"}', requests_per_second=1000)
        found = owner.party.claim(suspect)
    assert found["outcome"] == "inconclusive" and "lacked the output" in found["reason"]


def test_the_untinted_file_is_not_demonstrated(owner):
    assert owner.party("claim", "--suspect", owner.model)["outcome"] == "not-demonstrated"


def test_an_estimator_and_a_thief_that_gives_one_bare_logit(party):
    fitted = MLPClassifier(32, max_iter=40, random_state=0).fit(
        FRAME, np.where(RENT.median() < RENT, "dear", "cheap")
    )
    owner = Owner((own := party()).home.path)
    owner.protect(fitted, FRAME[:3000], options=TintChoices(monotone=[]))
    stolen = Model(onnx_file.read(owner.export(own.folder / "stolen.onnx")))
    with custom_route(lambda row: float(np.diff(np.log(stolen(row)))[0, 0])) as url:
        assert owner.claim(described(own, url, more='scores = "logit"')).outcome == "demonstrated"


def test_a_reranker_is_resold_through_coheres_route(party):
    own, texts = party(), phrases()[0]
    file = own.write("ranker.onnx", huggingface.convert(bert(own.folder / "bert", num_labels=1)))
    pairs = pd.DataFrame({"query": np.repeat(texts[:200], 12), "document": texts[200:2600]})
    pairs.assign(good=np.arange(2400) % 3 == 0).to_csv(sample := own.folder / "pairs.csv")
    assert "--kind relevance" in own.fails("protect", file, "--sample", sample)
    done = own(
        "protect",
        file,
        "--kind",
        "relevance",
        "--sample",
        sample,
        "--probes",
        sample,
        "--truth-column",
        "good",
    )
    assert done["cost"]["queries"] == 40 and 0 < done["cost"]["ndcg_after"] < 1
    with own.start("gateway", "up") as gateway:
        reseller = own.api(gateway.url, format="cohere", model=None, requests_per_second=1000)
        assert own.claim(reseller)["outcome"] == "demonstrated"
    own("model", "export", stolen := own.folder / "stolen.onnx")
    assert own("claim", "--suspect", stolen)["outcome"] == "demonstrated"
