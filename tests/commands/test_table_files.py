"""Tables as people save them give the clean file's result, or a message that names the cause."""

import compression.gzip
import compression.zstd
import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import svmrs
from command_line import attempt, run
from numpy.testing import assert_array_equal
from svmrs.data_files.tables import _reading
from table_samples import customers


@pytest.fixture
def table():
    X, y, _ = customers(60)
    return X.assign(churned=y)


def text_of(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def with_thousands(table, marks):
    spend = [f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in table["spend"]]
    return text_of(table.assign(spend=spend), sep=";", decimal=marks[1])


def with_line(text, number, line):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[: number - 1], line, *lines[number - 1 :]])


SAVED = {
    "tabs.tsv": lambda t: text_of(t, sep="\t"),
    "pipes.csv": lambda t: text_of(t, sep="|"),
    "decimal commas.csv": lambda t: text_of(t, sep=";", decimal=","),
    "quoted decimal commas.csv": lambda t: text_of(t, decimal=","),
    "thousands.csv": lambda t: with_thousands(t, ",."),
    "german thousands.csv": lambda t: with_thousands(t, ".,"),
    "french thousands.csv": lambda t: with_thousands(t, "\u202f,"),
    "title.csv": lambda t: "Customers, 2026\n\nExported by Ann,,,,\n" + text_of(t),
    "hint.csv": lambda t: "sep=;\n" + text_of(t, sep=";"),
    "empty rows.csv": lambda t: with_line(text_of(t), 9, "\n,,,,\n  \n") + "\n\n",
    "empty columns.csv": lambda t: text_of(t).replace("\n", ",,\n"),
    "marks.csv": lambda t: text_of(t, na_rep="NA"),
    "windows.CSV": lambda t: "\ufeff" + text_of(t).replace("\n", "\r\n").rstrip(),
    "old mac.csv": lambda t: text_of(t).replace("\n", "\r"),
    "quoted.csv": lambda t: text_of(t, quoting=csv.QUOTE_ALL),
    "spaces.csv": lambda t: text_of(t, sep=";").replace(";", " ; "),
    "decomposed.csv": lambda t: text_of(t).replace("ö", "o\u0308"),
    "index.csv": lambda t: t.to_csv(),
    "table.csv.gz": lambda t: compression.gzip.compress(text_of(t).encode()),
    "table.parquet": lambda t: t.astype({"city": "category"}).to_parquet(index=True),
    "table.parquet.zst": lambda t: compression.zstd.compress(t.to_parquet()),
}


def write(name, contents):
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)


@pytest.mark.parametrize("name", SAVED)
def test_it_gives_the_clean_tables_model(name, table):
    write(name, SAVED[name](table))
    run(f"train '{name}' model")
    X = table.drop(columns="churned")
    expected = svmrs.SVC(preprocess=True).fit(X, table["churned"]).decision_function(X)
    assert_array_equal(svmrs.load("model").decision_function(X), expected)
    run(f"predict --decision-values '{name}' model out.csv")
    assert_array_equal(pd.read_csv("out.csv", float_precision="round_trip")["decision"], expected)


@pytest.mark.parametrize(
    ("contents", "message", "remedy"),
    [
        (lambda t: text_of(t).encode("cp1252"), "not text in utf-8", "--encoding cp1252"),
        (lambda t: text_of(t).encode("utf-16"), "not text in utf-8", "--encoding utf-16"),
        (lambda t: text_of(t, header=False), "row 1 should name the columns", "--no-header"),
        (
            lambda t: "a;y\n1.234;p\n2;q\n",
            "row 2, column 'a': the mark in '1.234'",
            "--decimal ,",
        ),
        (lambda t: 'a,y\n2,p\n"1,234",q\n', "row 3, column 'a': the mark", "--decimal ."),
        (lambda t: "a;y\n1,5;p\n2,5;q\n3.5;p\n", "row 4, column 'a': '3.5' does not", None),
        (
            lambda t: with_line(text_of(t), 5, "\nunknown,plus,3,Lyon,no\n"),
            "row 6, column 'age': 'unknown' is not a number",
            "--missing unknown",
        ),
        (lambda t: with_line(text_of(t), 5, " \n1,plus,inf,Lyon,no\n"), "row 6.*infinite", None),
        (lambda t: with_line(text_of(t), 5, "1,plus\n"), "row 5 has 2 cell", None),
        (
            lambda t: with_line(text_of(t), 62, '1,plus,2,Lyon,"no\n1,plus,2,Lyon,no\n'),
            "quote",
            None,
        ),
        (lambda t: text_of(t) + "3000,Total,70000,,no\n", "row 62.*summary", None),
        (lambda t: text_of(t).replace("city", "age"), "two columns are named 'age'", None),
        (lambda t: text_of(t.assign(age="12%")), "'age' holds numbers with", "--ignore age"),
        (lambda t: text_of(t.assign(age="01/02/2024")), "'age' holds dates", "--categorical age"),
        (
            lambda t: text_of(t.assign(city=[f"c{i}" for i in range(60)])),
            "'city' holds identifiers.*--ignore",
            "--ignore city",
        ),
        (lambda t: text_of(t.assign(batch="A")), "'batch' is 'A' in every row", "--ignore batch"),
        (lambda t: "a,b\n", "no rows", None),
        (lambda t: "", "empty", None),
    ],
)
def test_what_is_doubtful_is_named_and_its_remedy_works(contents, message, remedy, table):
    write("data.csv", contents(table))
    outcome = attempt("train data.csv model")
    assert outcome.status == 1
    assert re.search(f"^svmrs train: data.csv.*{message}.*\n\\Z", outcome.err)
    assert not Path("model").exists()
    if remedy:
        run(f"train {remedy} data.csv model")


def test_blocks_end_between_rows(table, monkeypatch):
    table = pd.concat([table] * 4).assign(note='two\nlines, "quoted"')
    write("data.csv", text_of(table, sep=";", decimal=","))
    run("train --target churned --ignore note data.csv model")
    whole = attempt("predict --keep note data.csv model -")
    monkeypatch.setattr(_reading, "_BLOCK_CHARACTERS", 300)
    assert len(list(_reading.stream_table("data.csv", _reading.Dialect()))) > 10
    assert attempt("predict --keep note data.csv model -") == whole
    assert set(pd.read_csv(io.StringIO(whole.out))["note"]) == set(table["note"])
    write("data.csv", text_of(table, sep=";") + "old;plus;1;Lyon;no;\n")
    assert "row 242, column 'age'" in attempt("predict data.csv model out.csv").err
    assert not Path("out.csv").exists()


def test_labels_come_back_as_written_and_stay_text():
    labels = ["007", "+1", "1.50", "<=50K", "-", "=SUM(A1)", "@home", "-2+3"]
    pd.DataFrame({"x": np.repeat(range(8), 3), "y": np.repeat(labels, 3)}).to_csv(
        "data.csv", index=False
    )
    run("train -c 1000 -g 5 data.csv model")
    written = run("predict -q data.csv model -").splitlines()[1::3]
    assert written == [*labels[:5], "'=SUM(A1)", "'@home", "'-2+3"]
    run("predict data.csv model out.parquet")
    assert pd.read_parquet("out.parquet")["prediction"].tolist()[::3] == labels


def test_a_damaged_parquet_file_is_named(table):
    write("data.parquet", table.to_parquet()[:-20])
    assert "data.parquet: it is damaged" in attempt("train data.parquet model").err
