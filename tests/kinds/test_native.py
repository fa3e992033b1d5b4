"""A converted model gives its own library's answers."""

import pickle

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from benchmarks import copies
from dawn.errors import InvalidInput
from dawn_judge import reading
from dawn_judge.conversion import estimators, native
from tests.kinds.cases import people, phrases
from victim_api.intake import samples

pytestmark = pytest.mark.filterwarnings("ignore")
FRAME, CLASSES = people()
NUMERIC = FRAME.select_dtypes("number")
TARGETS = {
    "two classes": (CLASSES == "high").astype(int),
    "three classes": np.unique(CLASSES, return_inverse=True)[1],
    "numbers": (FRAME["income"] * FRAME["age"]).to_numpy(),
}
LIBRARIES = {
    "model.txt": (lightgbm.LGBMClassifier, lightgbm.LGBMRegressor, {"verbose": -1, "n_jobs": 1}),
    "model.json": (xgboost.XGBClassifier, xgboost.XGBRegressor, {"n_jobs": 1}),
    "model.ubj": (xgboost.XGBClassifier, xgboost.XGBRegressor, {"n_jobs": 1}),
    "model.cbm": (
        catboost.CatBoostClassifier,
        catboost.CatBoostRegressor,
        {"verbose": 0, "allow_writing_files": False},
    ),
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DAWN_CACHE", str(tmp_path / "cache"))


def saved(fitted, path):
    getattr(fitted, "booster_", fitted).save_model(str(path))
    return path


def answers(path, sample):
    model = reading.prepared(path, print).model
    return model(model.input_kind.rows(samples.read(sample, model.input_kind).rows[:])), model


@pytest.mark.parametrize("name", LIBRARIES)
@pytest.mark.parametrize("task", TARGETS)
def test_a_librarys_own_file(tmp_path, name, task):
    *kinds, options = LIBRARIES[name]
    fitted = kinds[task == "numbers"](n_estimators=20, **options).fit(NUMERIC, TARGETS[task])
    ours, model = answers(saved(fitted, tmp_path / name), NUMERIC[NUMERIC.columns[::-1]])
    theirs = fitted.predict(NUMERIC)[:, None] if task == "numbers" else fitted.predict_proba(NUMERIC)
    assert model.answers.kind == ("numbers" if task == "numbers" else "classes")
    assert np.allclose(ours, theirs, rtol=1e-4, atol=1e-4 * theirs.std())


@pytest.mark.parametrize(
    "fitted",
    [
        lightgbm.LGBMRegressor(n_estimators=20, objective="tweedie", verbose=-1),
        xgboost.XGBRegressor(n_estimators=20, objective="count:poisson"),
        xgboost.XGBRegressor(n_estimators=20, objective="reg:gamma"),
        catboost.CatBoostRegressor(
            n_estimators=20, loss_function="Poisson", verbose=0, allow_writing_files=False
        ),
    ],
)
def test_an_objective_with_a_link(fitted):
    fitted.fit(NUMERIC, TARGETS["numbers"] / 500)
    assert np.allclose(
        answers(estimators.onnx_of(fitted, NUMERIC), NUMERIC)[0][:, 0], fitted.predict(NUMERIC), rtol=1e-3
    )


def test_lightgbms_categories_are_taken_by_name(tmp_path):
    frame = FRAME.assign(decade=FRAME["age"] // 10 * 10).astype(
        dict.fromkeys(("region", "job", "decade"), "category")
    )
    fitted = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1).fit(frame, CLASSES)
    asked = frame.assign(job=frame["job"].cat.rename_categories({"job 3": "a new job"}))
    assert np.allclose(
        answers(saved(fitted, tmp_path / "m.txt"), asked)[0], fitted.predict_proba(asked), atol=1e-5
    )
    assert reading.prepared(estimators.onnx_of(fitted, frame), print).labels == ["high", "low", "middle"]


def test_xgboost_keeps_its_best_round(tmp_path):
    noise = np.random.default_rng(0).normal(size=len(NUMERIC)) + FRAME["age"] / 50
    fitted = xgboost.XGBRegressor(early_stopping_rounds=10)
    fitted.fit(NUMERIC[:2000], noise[:2000], eval_set=[(NUMERIC[2000:], noise[2000:])], verbose=False)
    assert np.allclose(
        answers(saved(fitted, tmp_path / "m.json"), NUMERIC)[0][:, 0], fitted.predict(NUMERIC), atol=1e-4
    )


def test_what_a_converter_gets_wrong_is_refused(tmp_path):
    fitted = lightgbm.LGBMRegressor(n_estimators=5, linear_tree=True, verbose=-1).fit(
        NUMERIC, TARGETS["numbers"]
    )
    with pytest.raises(InvalidInput, match="does not give its answers"):
        native.onnx_of(saved(fitted, tmp_path / "m.txt"), print)
    own = make_pipeline(FunctionTransformer(np.nan_to_num), Ridge()).fit(NUMERIC, TARGETS["numbers"])
    with pytest.raises(InvalidInput, match="cannot be converted"):
        estimators.onnx_of(own, NUMERIC)


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    _, kind, options = LIBRARIES[name]
    path = saved(kind(n_estimators=5, **options).fit(NUMERIC, TARGETS["numbers"]), tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InvalidInput, match="cannot be converted"):
        native.onnx_of(path, print)


@pytest.mark.parametrize("name", ["model.pkl", "model.onnx"])
def test_a_pickle_is_never_loaded(tmp_path, name):
    (tmp_path / name).write_bytes(pickle.dumps(Ridge()))
    with pytest.raises(InvalidInput, match="is a pickle"):
        reading.prepared(tmp_path / name, print)


def test_estimators():
    texts, pages = (part[:1500] for part in phrases())
    filled, both = NUMERIC.fillna(0), np.column_stack([TARGETS["numbers"], FRAME["debt"]])
    tags = np.column_stack([pages == 0, pages < 2, pages % 2])
    for estimator, sample, wanted, kind in (
        (copies.table_pipeline(FRAME, LogisticRegression()), FRAME, CLASSES, "classes"),
        (copies.table_pipeline(FRAME, Ridge()), FRAME, TARGETS["numbers"], "numbers"),
        (RandomForestRegressor(5, max_depth=6), filled, both, "numbers"),
        (make_pipeline(TfidfVectorizer(), MLPClassifier(8, max_iter=5)), texts, tags, "tags"),
    ):
        path = estimators.onnx_of(estimator.fit(sample, wanted), sample)
        (ours, model), theirs = (
            answers(path, sample),
            getattr(estimator, "predict_proba", estimator.predict)(sample),
        )
        assert model.answers.kind == kind and path == estimators.onnx_of(estimator, sample)
        assert np.allclose(ours.reshape(theirs.shape), theirs, rtol=1e-3, atol=1e-3 * theirs.std())
    voter = LinearSVC().fit(filled, CLASSES)
    assert (
        voter.classes_[answers(estimators.onnx_of(voter, filled), filled)[0].argmax(axis=1)]
        == voter.predict(filled)
    ).all()


def test_a_model_converts_to_one_file_whatever_the_order_of_its_operator_sets():
    """That order differs from process to process, and would give the same model another commitment."""
    rows = np.random.default_rng(0).normal(size=(200, 3))
    booster = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(rows, rows[:, 0]).booster_
    trees, turned = native.of_lightgbm(booster), native.of_lightgbm(booster)
    turned.proto.opset_import.reverse()
    assert len(turned.proto.opset_import) == 2
    assert native.converted(lambda: trees, "it") == native.converted(lambda: turned, "it")
