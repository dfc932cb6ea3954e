"""How the commands treat options, mistakes, streams, signals and the user's files."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import svmrs
from commands.command_line import attempt, generate, run, write_rows
from svmrs import commands

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


@pytest.fixture(autouse=True)
def _trained(in_scratch_folder):
    generate()
    run("train train model")


def start(line, **streams):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "svmrs", *line.split()], **pipes | streams)


def test_long_options_mean_the_same_as_libsvms():
    run("train -s 0 -t 1 -d 2 -g 0.5 -r -1e-2 -c 3 -w-2 4 -e 0.01 -m 10 -h 0 -b 1 train short")
    run(
        "train train --type c-svc --kernel poly --degree 2 --gamma=0.5 --coef0 -1e-2 --cost 3 "
        "--weight -2 4 --tol 0.01 --cache-size 10 --no-shrinking --probability --threads 2 long"
    )
    assert Path("short").read_text() == Path("long").read_text() != Path("model").read_text()


def test_the_seed_decides_the_folds():
    generate(regression=True)
    first, again, other = (run(f"train -s 3 -v 3 --seed {seed} train") for seed in (1, 1, 2))
    assert first == again != other


def test_each_program_is_its_command(capsys):
    assert commands.train_main(["-q", "train", "other"]) == 0
    assert commands.predict_main(["-q", "test", "other", "out"]) == 0
    assert capsys.readouterr().out == ""
    assert Path("out").read_text() == run("predict test model -")
    assert commands.scale_main(["test"]) == 0
    assert capsys.readouterr().out == run("scale test")


@pytest.mark.parametrize("command", ["", "train", "predict", "scale", "tune", "inspect"])
def test_help(command):
    assert run(f"{command} --help").startswith(f"usage: svmrs {command}")
    assert run(f"{command} -h") == run(f"{command} --help")
    assert attempt(command).status == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit train", "no command 'fit'"),
        ("train -z 1 train", "unrecognized"),
        ("train -s 5 train model", "0 c_svc"),
        ("train -c 0,5 train model", "expected a number"),
        ("train -c -1 train model", "C must be"),
        ("train -g nan train model", "gamma must be"),
        ("train -w7 -1 train model", "-w7 must be"),
        ("train -v 1 train", "from 2"),
        ("train -s 1 -n 1 train model", "infeasible"),
        ("train -t 4 train model", "train: line 1: with a precomputed kernel"),
        ("train -t 4 serials model", "serials: line 2: 0:3 must be"),
        ("train fractions model", "fractions: line 3: the class label 1.5"),
        ("train missing model", "missing: No such file"),
        ("train empty model", "empty: it has no samples"),
        ("train broken model", "broken: line 2: "),
        ("train train nowhere/model", "nowhere/model: No such file"),
        ("train train ./train", "also an input"),
        ("train -", "name the model file"),
        ("predict test model test", "also an input"),
        ("predict test model model", "also an input"),
        ("predict model test out", "test: "),
        ("predict -b 1 test model out", "no probabilities"),
        ("predict broken model out", "broken: line 2: "),
        ("predict empty model out", "empty: it has no samples"),
        ("scale -l 1 -u 1 -s out train", "lower limit below the upper"),
        ("scale -s out -r out train", "not allowed"),
        ("scale --zero-based train", "only with -r"),
        ("scale -s train train", "also an input"),
        ("tune -s 2 -n 0.1,0.2 train model", "one-class"),
        ("tune --log2c 1,5,-1 train", "BEGIN,END,STEP"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(line, cause):
    files = {
        "fractions": "1 1:1\n\n1.5 1:2\n",
        "serials": "1 0:1 1:1 2:0\n2 0:3 1:0 2:1\n",
        "broken": "1 1:1\n2 1:x\n",
        "empty": "# nothing\n",
        "out": "earlier\n",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = attempt(line)
    assert outcome[:2] == (1, "")
    assert cause in outcome.err
    assert outcome.err.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_weight_for_no_class_warns():
    assert "class label 9 specified in weight is not found" in attempt("train -w9 2 train").err


def test_a_model_named_beside_folds_warns():
    assert "-v writes no model, so other is ignored" in attempt("train -v 2 train other").err
    assert not Path("other").exists()
    assert attempt("train -v 2 train").err == ""


def test_a_doubt_about_the_model_is_one_line():
    Path("bare").write_text(Path("model").read_text().replace(" \n", "\n").rstrip())
    outcome = attempt("inspect bare")
    assert outcome.out == run("inspect model")
    assert outcome.err.startswith("WARNING: bare: its last line has no line feed")
    assert outcome.err.count("\n") == 1


def test_batches_give_what_one_pass_does(monkeypatch):
    generate(regression=True)
    run("train -s 3 train model")
    whole = attempt("predict test model -")
    monkeypatch.setattr("svmrs.data_files._rows._BLOCK_BYTES", 100)
    assert attempt("predict test model -") == whole


def test_prediction_streams():
    """Predictions arrive while the input is still open."""
    with start("predict - model -") as process:
        # Few enough lines that their predictions fit in the pipe.
        process.stdin.write((b"3 1:1" + b" " * 994 + b"\n") * 9000)
        process.stdin.flush()
        assert process.stdout.readline().strip() in (b"7", b"-2", b"3")
        process.stdin.close()
        assert len(process.stdout.readlines()) == 8999
        assert b"/9000) (classification)" in process.stderr.read()


def test_commands_import_neither_scikit_learn_nor_scipy():
    svmrs.SVC().fit(*svmrs.read_svmlight("train")).save("saved")
    script = """if True:
        import sys
        from svmrs.commands import main
        for line in ("scale train", "train -b 1 train m", "train -v 2 train", "predict test m out",
                     "tune -c 1 train", "inspect m train", "predict test saved out"):
            assert main(line.split()) == 0
        assert not {"scipy", "sklearn", "tqdm"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)


@posix_only
@pytest.mark.parametrize("line", ["scale -l 0 -", "predict - model -", "train - piped"])
def test_a_closed_pipe_ends_quietly(line):
    with start(line) as process:
        process.stdout.close()
        process.stdin.write(Path("train").read_bytes())
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
    if "piped" in line:
        assert Path("piped").read_text() == Path("model").read_text()


@posix_only
def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_earlier_model():
    import termios

    rng, earlier = np.random.default_rng(0), Path("model").read_text()
    write_rows("noise", rng.integers(2, size=20_000), rng.integers(99, size=(20_000, 6)) / 10)
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    with start("train -c 1e6 -g 0.05 --threads 1 noise model", stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"KKT gap" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    os.close(screen)
    assert Path("model").read_text() == earlier
