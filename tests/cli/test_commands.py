"""The commands, as a user runs them."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known import align_signs, compute_expected_pca, generate_signal, read_r_blocks
from numpy.testing import assert_allclose

import pcakit
from pcakit.cli import run
from pcakit.cli.parser import SUBCOMMANDS

ROWS = generate_signal(40, 4)


def test_analyze_real_data(reference, capsys, tmp_path):
    assert run(["analyze", str(reference / "worldbank_2009.csv"), "-k", "3"]) == 0
    output = capsys.readouterr()
    assert all(word in output.out for word in ("PC3", "41.7%", "life_expectancy"))
    assert "region" in output.err
    block, directory = (
        read_r_blocks(reference, "worldbank_2009")["prcomp"]["standard"],
        tmp_path / "worldbank_2009_pca",
    )
    variance, scores = (
        pd.read_csv(directory / name, index_col=0) for name in ("variance.csv", "scores.csv")
    )
    assert_allclose(variance["eigenvalue"], block["eigenvalues"][:11], rtol=1e-12)
    expected = np.array(block["scores"])[:, :3]
    assert_allclose(align_signs(scores, expected), expected, atol=1e-11)
    assert list(scores.index) == block["samples"]
    for name in ("weights.csv", "loadings.csv", "correlations.csv", "report.html", "results.xlsx"):
        assert (directory / name).stat().st_size


def test_fit_then_transform_with_columns_in_another_order(table):
    table[list("dcba")].to_csv("new.csv", sep=";", decimal=",")
    assert run(["fit", "t.csv", "-k", "2", "--scale", "center", "-o", "m.npz"]) == 0
    for _ in range(2):
        assert run(["transform", "m.npz", "new.csv", "-o", "scores.csv"]) == 0
    scores = pd.read_csv("scores.csv", index_col="name")
    assert_allclose(scores, compute_expected_pca(ROWS, "center")[2][:, :2])
    assert scores.index.equals(table.index)


def test_transform_flags_an_outlier(table, capsys):
    run(["analyze", "t.csv", "--no-report"])
    table.loc["s3", "b"] += 500
    table.to_csv("new.csv")
    capsys.readouterr()
    assert run(["transform", "t_pca/model.npz", "new.csv", "-o", "out.csv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["flagged"]["outlier"] == 1
    assert pd.read_csv("out.csv", index_col=0)["outlier"].idxmax() == "s3"


def test_a_streamed_file_gives_the_same_directory(monkeypatch):
    monkeypatch.setattr("pcakit.reports.saving.MAX_CHUNK_ROWS", 700)
    monkeypatch.setattr("pcakit.sources.batches.SMALL_BATCH_CELLS", 1000)
    rows = generate_signal(9000, 5)
    pd.DataFrame(rows, columns=list("abcde")).to_parquet("big.parquet")
    assert run(["analyze", "big.parquet", "-k", "2", "--memory", "300kB"]) == 0
    assert (
        run(["transform", "big_pca/model.npz", "big.parquet", "--memory", "300kB", "-o", "s.csv"])
        == 0
    )
    for path in ("big_pca/scores.csv", "s.csv"):
        scores = pd.read_csv(path, index_col="row")
        assert_allclose(
            scores[["PC1", "PC2"]], compute_expected_pca(rows, "standard")[2][:, :2], atol=1e-9
        )
        assert list(scores.index) == list(range(1, 9001))


@pytest.mark.parametrize(
    "arguments",
    [
        ["analyze", "t.csv", "--no-report"],
        ["analyze", "t.csv", "--no-report", "--kernel", "linear", "-k", "2"],
        ["fit", "t.csv"],
        ["fit", "t.csv", "--kernel", "linear", "-k", "2"],
    ],
)
def test_json(arguments, capsys):
    assert run([*arguments, "--json"]) == 0
    result = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert_allclose(result["eigenvalues"][0], compute_expected_pca(ROWS, "standard")[0][0])
    assert result["variables"] == list("abcd")


def test_regress_then_predict(table):
    table.assign(y=ROWS @ [1, 2, 3, 4] + 5).to_csv("y.csv")
    assert run(["regress", "y.csv", "--target", "y", "-k", "4", "--no-report"]) == 0
    assert run(["transform", "y_pcr/model.npz", "t.csv", "-o", "p.csv"]) == 0
    assert_allclose(pd.read_csv("p.csv", index_col=0).iloc[:, 0], ROWS @ [1, 2, 3, 4] + 5)


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["--version"], pcakit.__version__),
        (["--help"], "transform"),
        (["analyze", "--help"], "--transpose"),
        (["demo", "--no-report"], "flavanoids"),
        (["explain", "t.csv"], "eigenvalue"),
    ],
)
def test_output(arguments, word, capsys):
    assert run(arguments) == 0
    assert word in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["analyze", "absent.csv"], "absent.csv"),
        (["analyze", "t.csv", "-k", "9"], "at most 4"),
        (["analyze", "t.csv", "--scale", "odd"], "standard"),
        (["analyze", "t.csv", "--group", "colour"], "colour"),
        (["analyze", "t.csv", "-o", "t.csv"], "not a directory"),
        (["analyze", "t.csv", "--figures", "gif"], "svg"),
        (["analyze", "t.csv", "--nonsense"], "nonsense"),
        (["fit", "t.csv", "-o", "notes.txt"], "not a pcakit model"),
        (["transform", "t.csv", "t.csv"], "not a pcakit model"),
        (["transform", "m.npz", "t.csv", "-o", "t.csv"], "is an input"),
        (["transform", "m.npz", "t.csv", "-o", "notes.txt"], "not a table of scores"),
        (["transform", "m.npz", "t.csv", "-o", "scores.h5"], ".parquet"),
        (["regress", "t.csv"], "--target"),
        (["fit", "t.csv", "--coverage", "0.9"], "--coverage has no effect without --robust"),
        (["fit", "t.csv", "--gamma", "2"], "--gamma has no effect without --kernel"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(arguments, cause, capsys, tmp_path):
    pcakit.fit("t.csv").save("m.npz")
    (tmp_path / "notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(arguments) == 2
    assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_names_stay_text(table, capsys):
    names = ["=1+1", "@SUM(A1)", "+x", "\x1b[2J[red]x"]
    table.set_axis(names, axis=1).rename(index={"s0": "-2+3", "s1": "-2"}).to_csv("t.csv")
    assert run(["analyze", "t.csv", "--no-report"]) == 0
    assert run(["fit", "t.csv", "--group", names[3]]) == 2
    assert "\x1b" not in "".join(capsys.readouterr())
    with open("t_pca/weights.csv") as weights, open("t_pca/scores.csv") as scores:  # noqa: PTH123
        assert [row[0] for row in csv.reader(weights)][1:4] == ["'=1+1", "'@SUM(A1)", "'+x"]
        assert [row[0] for row in csv.reader(scores)][1:3] == ["'-2+3", "-2"]


def test_a_pipe_from_standard_input_to_standard_output(table, run_process):
    pcakit.fit("t.csv", 1).save("m.npz")
    process = run_process("transform", "m.npz", "-", input=table.to_csv())
    scores = pd.read_csv(io.StringIO(process.stdout))
    assert_allclose(scores["PC1"], compute_expected_pca(ROWS, "standard")[2][:, 0])


@pytest.mark.parametrize("subcommand", ["", *SUBCOMMANDS])
def test_help_shows_no_python_types(subcommand, capsys):
    assert run([*subcommand.split(), "--help"]) == 0
    assert re.findall(r"<(?:bool|str|int|float|list|path).*", capsys.readouterr().out) == []


def test_a_value_may_start_with_a_dash_and_flags_may_stand_between_files(table):
    table.to_csv("-t.csv")
    table.astype(object).mask(table == table.max(), "--").to_csv("dashes.csv")
    assert run(["fit", "dashes.csv", "--na", "--", "t.csv", "-k", "2", "-o", "-m.npz"]) == 0
    assert pcakit.load("-m.npz").n_samples == 80
    assert run(["fit", "-k2", "--", "-t.csv"]) == 0


def test_monitor_fails_only_on_an_alarm_and_only_on_request(capsys):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(700, 2)) @ rng.normal(size=(2, 6)) + rng.normal(0, 0.1, (700, 6))
    rows[650:, 3] += 1
    frame = pd.DataFrame(rows, columns=list("abcdef"))
    pcakit.analyze(frame[:500], 2).model.save("m.npz")
    frame[500:600].to_csv("healthy.csv", index=False)
    frame[600:].to_csv("faulty.csv", index=False)
    assert run(["monitor", "m.npz", "healthy.csv", "--no-report", "--fail-on-alarm"]) == 0
    assert run(["monitor", "m.npz", "faulty.csv", "--no-report"]) == 0
    capsys.readouterr()
    assert run(["monitor", "m.npz", "faulty.csv", "--no-report", "--fail-on-alarm", "--json"]) == 1
    assert [alarm["variable"] for alarm in json.loads(capsys.readouterr().out)["alarms"]] == ["d"]
    assert run(["monitor", "faulty_monitor/model.npz", "faulty.csv", "--no-report"]) == 2


def test_transform_repeats_the_rotated_scores():
    analysis = pcakit.analyze("t.csv", 2, rotate="varimax")
    analysis.model.save("m.npz")
    for _ in range(2):
        assert run(["transform", "m.npz", "t.csv", "-o", "s.csv"]) == 0
    assert_allclose(pd.read_csv("s.csv")[["RC1", "RC2"]], analysis.rotation.scores)


def test_several_files_are_one_table(table, capsys):
    table[:25].to_csv("a.csv")
    table[25:].to_csv("b.csv")
    assert run(["analyze", "a.csv", "b.csv", "-k", "2", "--no-report"]) == 0
    assert_allclose(
        pd.read_csv("a_pca/scores.csv", index_col=0),
        compute_expected_pca(ROWS, "standard")[2][:, :2],
    )


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "arguments", ["analyze t.csv --no-report", "fit t.csv --json", "transform m.npz t.csv"]
)
def test_standard_output_on_a_full_disk(arguments, run_process):
    pcakit.fit("t.csv", 1).save("m.npz")
    with Path("/dev/full").open("w") as full:
        process = run_process(*arguments.split(), stdout=full)
    assert process.returncode == 2
    assert process.stderr.endswith("Error: Cannot write the output: No space left on device.\n")


@pytest.mark.parametrize("arguments", ["fit t.csv --json", "transform m.npz t.csv"])
def test_a_partial_write_to_unbuffered_output_is_an_error(arguments, run_process, monkeypatch):
    resource = pytest.importorskip("resource")
    pcakit.fit("t.csv", 1).save("m.npz")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    with Path("output").open("w") as file:
        process = run_process(
            *arguments.split(),
            stdout=file,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
        )
    assert process.returncode == 2
    assert process.stderr.endswith("Error: Cannot write the output: File too large.\n")


@pytest.mark.parametrize("arguments", ["fit t.csv -o m.npz", "analyze t.csv --no-report"])
def test_saving_a_kernel_model_says_that_it_holds_the_rows(arguments, capsys):
    assert run([*arguments.split(), "-k", "2"]) == 0
    assert "training rows" not in capsys.readouterr().err
    assert run([*arguments.split(), "-k", "2", "--kernel", "rbf"]) == 0
    assert "holds its training rows" in capsys.readouterr().err


def test_a_wide_table_keeps_every_number_in_a_narrow_terminal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    assert run(["analyze", "t.csv", "-k", "4", "--no-report"]) == 0
    output = capsys.readouterr().out
    assert max(map(len, output.splitlines())) <= 40
    assert all(f"{value:.4f}" in output for value in pcakit.fit("t.csv").loadings.flat)


def test_a_terminal_of_no_width_is_taken_to_be_wide(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "0")
    assert run(["analyze", "t.csv", "--no-report"]) == 0
    assert f"{pcakit.fit('t.csv').loadings[0, 0]:.4f}" in capsys.readouterr().out


def test_fit_replaces_another_file_only_with_overwrite():
    Path("notes.txt").write_text("mine")
    assert run(["fit", "t.csv", "-o", "notes.txt"]) == 2
    assert Path("notes.txt").read_text() == "mine"
    assert run(["fit", "t.csv", "-o", "notes.txt", "--overwrite"]) == 0
    assert pcakit.load("notes.txt").n_samples == 40
