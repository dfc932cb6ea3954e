"""train, tune, predict, inspect and export on tables, against the estimators and scikit-learn."""

import io
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import svmrs
from command_line import attempt, generate, run, write_rows
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score
from table_samples import customers

X, LABELS, AMOUNTS = customers()
NEW, NEW_LABELS, NEW_AMOUNTS = customers(seed=1)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


@pytest.fixture(autouse=True)
def _tables(in_scratch_folder):
    X.assign(churned=LABELS).to_csv("labels.csv", index=False)
    X.assign(value=AMOUNTS).to_csv("amounts.csv", index=False)
    new = NEW.assign(churned=NEW_LABELS, value=NEW_AMOUNTS, id=range(len(NEW)))
    new.iloc[:, ::-1].to_csv("new.csv", index=False)


def figure(text, name):
    return float(re.search(f"{name} = ([-\\d.e+]+)", text)[1])


def test_a_classifiers_columns_and_report():
    assert "'churned' (2 classes) from 120 rows" in run("train -b 1 -w yes 3 labels.csv model")
    report = run("predict -b 1 --decision-values --keep id new.csv model out.csv")
    model = svmrs.SVC(preprocess=True, probability=True, random_state=0, class_weight={"yes": 3})
    model.fit(X, LABELS)
    out = pd.read_csv("out.csv")
    assert list(out) == ["id", "prediction", "probability_no", "probability_yes", "decision"]
    assert_array_equal(out["prediction"], model.predict(NEW))
    assert_allclose(out.iloc[:, 2:], np.c_[model.predict_proba(NEW), model.decision_function(NEW)])
    precision, recall, _, rows = metrics.precision_recall_fscore_support(
        NEW_LABELS, out["prediction"], average=None
    )
    printed = [[float(word) for word in line.split()[1:]] for line in report.splitlines()[2:]]
    assert_allclose(printed, np.c_[precision, recall, rows], atol=5e-4)


def test_amounts_are_learnt_by_regression():
    assert "by regression" in run("train amounts.csv model")
    report = run("predict new.csv model out.tsv")
    expected = svmrs.SVR(preprocess=True).fit(X, AMOUNTS).predict(NEW)
    assert_allclose(pd.read_table("out.tsv")["prediction"], expected)
    assert figure(report, "R2") == pytest.approx(metrics.r2_score(NEW_AMOUNTS, expected), 1e-5)
    assert "f1 scores classes" in attempt("tune --scoring f1 amounts.csv").err
    assert "'churned' holds text" in attempt("train -s 3 labels.csv model").err
    X.assign(y=np.arange(120) % 30).to_csv("numbered.csv", index=False)
    assert "pass -s c_svc if they are classes" in attempt("train numbered.csv model").err


def test_the_target_may_be_absent_but_a_feature_may_not():
    run("train labels.csv model")
    NEW.assign(city="Turku").to_csv("bare.csv", index=False)
    outcome = attempt("predict bare.csv model out.csv")
    assert (outcome.status, outcome.out) == (0, "")
    assert "'city' has 120 value(s) that training never saw, such as 'Turku'" in outcome.err
    Path("bare.csv").write_text("age,plan,spend,city\n-,,-,\n40,plus,900,Lyon\n")
    assert "every feature is missing in 1 row(s)" in attempt("predict bare.csv model -").err
    NEW.drop(columns="plan").to_csv("bare.csv", index=False)
    assert "bare.csv lacks the column 'plan'" in attempt("predict bare.csv model out.csv").err
    assert "did you mean 'churned'" in attempt("train --target churn labels.csv model").err


def test_rows_without_a_target_are_left_out():
    X.assign(y=np.where(np.arange(120) < 20, "", LABELS)).to_csv("gaps.csv", index=False)
    assert "20 row(s) are left out" in attempt("train gaps.csv model").err
    assert "/100)" in run("predict gaps.csv model out.csv")
    assert len(pd.read_csv("out.csv")) == 120
    assert "KKT" in run("inspect model gaps.csv")


@pytest.mark.parametrize("scoring", ["accuracy", "f1", "roc_auc", "neg_log_loss"])
def test_tune_scores_as_scikit_learn_does(scoring):
    options = f"--scoring {scoring} --class-weight balanced -e 1e-7 -c 0.1,3 -g 0.1"
    report = run(f"tune {options} labels.csv model")
    model = svmrs.SVC(preprocess=True, gamma=0.1, class_weight="balanced", tol=1e-7)
    model.set_params(probability=scoring == "neg_log_loss", random_state=0)
    scores = {
        C: cross_val_score(model.set_params(C=C), X, LABELS == "yes", cv=FOLDS, scoring=scoring)
        for C in (0.1, 3)
    }
    best = max(scores, key=lambda C: scores[C].mean())
    unit = 100 if scoring == "accuracy" else 1
    assert figure(report, scoring) == pytest.approx(unit * scores[best].mean(), 1e-4)
    assert svmrs.load("model").get_params()["C"] == best


@pytest.mark.parametrize(
    "options", ["labels.csv", "-s nu_svc labels.csv", "-c 1 amounts.csv", "-s 2 -n 0.1 labels.csv"]
)
def test_the_best_point_is_a_line_of_options_for_train(options):
    chosen = run(f"tune -q -v 3 {options} tuned").strip()
    run(f"train {options} {chosen} trained")
    assert Path("tuned").read_bytes() == Path("trained").read_bytes()


def test_a_search_on_some_rows_trains_on_all():
    grid = "-c 1 -g 0.1 -p 0.1 amounts.csv"
    whole, part = run(f"tune {grid} whole"), run(f"tune --search-rows 30 {grid} part")
    assert figure(part, "r2") < figure(whole, "r2")
    assert Path("part").read_bytes() == Path("whole").read_bytes()


@pytest.mark.parametrize(("table", "metric"), [("amounts.csv", "r2"), ("labels.csv", "accuracy")])
def test_a_large_table_is_tuned_to_a_point_that_no_neighbour_beats(table, metric, monkeypatch):
    def scores(text):
        rows = (line.split() for line in text.splitlines() if line[0].isdigit())
        return {tuple(map(float, row[:-1])): float(row[-1].rstrip("%")) for row in rows}

    monkeypatch.setattr("svmrs.commands._tables._training._MANY_ROWS", 100)
    monkeypatch.setattr("svmrs.commands._tables._training._SAMPLE_ROWS", 30)
    grid = f"-c 0.1,1,10,100 -g 0.01,0.1,1,10 {'-p 0.1' * (metric == 'r2')} {table}"
    staged, whole = run(f"tune {grid}"), scores(run(f"tune --search-rows 120 {grid}"))
    assert "then its best region on all 120" in staged
    found = scores(staged)
    assert 3 <= len(found) < len(whole) == 16
    assert found == pytest.approx({point: whole[point] for point in found}, abs=1e-3)
    best = max(found, key=found.get)
    near = [point for point in whole if np.abs(np.log10(point) - np.log10(best)).sum() < 1.5]
    assert len(near) >= 3
    assert max(whole[point] for point in near) <= found[best] + 1e-3
    assert "then its best region" in run(f"tune {table}")


def test_cross_validation():
    predictions = cross_val_predict(svmrs.SVC(preprocess=True), X, LABELS, cv=FOLDS)
    assert f"({np.sum(predictions == LABELS)}/120)" in run("train -v 5 labels.csv")


def test_several_targets_and_none():
    X.assign(a=AMOUNTS, b=-AMOUNTS / 7).to_csv("two.csv", index=False)
    run("train --target a,b two.csv model")
    assert run("predict two.csv model out.csv").count("R2") == 2
    assert list(pd.read_csv("out.csv")) == ["prediction_a", "prediction_b"]
    X.assign(a=LABELS == "yes", b=AMOUNTS > 6000).to_csv("two.csv", index=False)
    run("train --target a --target b two.csv model")
    assert figure(run("predict two.csv model out.csv"), "Accuracy") > 85
    run("train -s one_class --ignore churned labels.csv model")
    expected = svmrs.OneClassSVM(preprocess=True).fit(X).predict(NEW)
    assert run("predict new.csv model -").split()[1:] == expected.astype(str).tolist()


def test_a_model_from_python_keeps_its_own_spellings():
    table = X.assign(plan=" " + X["plan"], city=X["city"].fillna("NA"), adult=X["age"] > 40)
    model = svmrs.SVC(preprocess=True).fit(table, LABELS == "yes")
    model.save("model")
    table.assign(plan=X["plan"], y=np.where(LABELS == "yes", "TRUE", "FALSE")).to_csv("data.csv")
    outcome = attempt("predict --target y --decision-values data.csv model out.csv")
    assert not outcome.err
    assert_allclose(pd.read_csv("out.csv")["decision"], model.decision_function(table))
    assert figure(outcome.out, "Accuracy") == pytest.approx(
        100 * model.score(table, LABELS == "yes"), 1e-5
    )


def test_a_preprocessed_model_scales_a_libsvm_file_too():
    numbers = X[["age", "spend"]].fillna(0).to_numpy()
    model = svmrs.SVR(preprocess=True).fit(numbers, AMOUNTS)
    model.save("model")
    write_rows("data", AMOUNTS, numbers)
    pd.DataFrame(numbers, columns=["a", "b"]).to_csv("data.csv", index=False)
    for name, header in (("data", None), ("data.csv", 0)):
        written = pd.read_csv(io.StringIO(run(f"predict {name} model -")), header=header)
        assert_allclose(written.iloc[:, 0], model.predict(numbers))
    run("train labels.csv model")
    assert "needs a table" in attempt("predict data model out").err


def test_inspect_and_export():
    run("train labels.csv model")
    description = run("inspect model")
    assert re.search("target +churned\ncolumns +age, plan, spend, city", description)
    assert "'no' 'yes'" in description
    report = svmrs.diagnose(svmrs.load("model"), X, LABELS)
    assert str(report) in run("inspect model labels.csv")
    run("export model model.onnx")
    feed = {name: NEW[name].to_numpy() for name in ("age", "spend")}
    feed |= {name: NEW[name].fillna("").to_numpy(object) for name in ("plan", "city")}
    labels = onnxruntime.InferenceSession("model.onnx").run(None, feed)[0]
    assert labels.tolist() == run("predict new.csv model -").split()[1:]


def test_libsvm_files_take_scorers_balanced_weights_and_decision_values():
    generate()
    samples, y = svmrs.read_svmlight("train")
    model = svmrs.SVC(gamma=0.2, class_weight="balanced", tol=1e-8, decision_function_shape="ovo")
    expected = cross_val_score(model, samples, y, cv=FOLDS, scoring="f1_macro").mean()
    report = run("tune --scoring f1_macro --class-weight balanced -c 1 -g 0.2 -e 1e-8 train model")
    assert figure(report, "f1_macro") == pytest.approx(expected, 1e-5)
    values = np.loadtxt(io.StringIO(run("predict --decision-values train model -")))
    expected = model.fit(samples, y).decision_function(samples)
    # The pairs follow the model's own order of labels.
    assert_allclose(np.sort(abs(values[:, 1:])), np.sort(abs(expected)), atol=1e-5)
    assert "try roc_auc" in attempt("tune --scoring rocauc train").err


@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "intersection", "tanimoto"])
@pytest.mark.parametrize("first", [0, 1])
def test_the_kernels_that_libsvm_lacks(kernel, first):
    samples = np.random.default_rng(0).random((60, 4))
    y = samples[:, 0] + samples[:, 1] ** 2
    write_rows("train", y, samples * [1, 1, 1, 0], first)
    write_rows("test", y, samples, first)
    run(f"train -s 3 -t {kernel} -g 0.5 -e 1e-8 train model")
    model = svmrs.SVR(kernel=kernel, gamma=0.5, tol=1e-8).fit(samples * [1, 1, 1, 0], y)
    written = np.loadtxt(io.StringIO(run("predict test model -")))
    assert_allclose(written, model.predict(samples), atol=1e-6)
    assert kernel in run("inspect model")
