"""The output directory is whole or absent, and nobody's work is lost, whatever goes wrong."""

import io
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import known
import numpy as np
import pandas as pd
import pytest

import pcakit
from pcakit import PcakitError
from pcakit.cli import run
from pcakit.reports.output.directory import OutputDirectory

requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")


def write_files(**files):
    with OutputDirectory(Path("out"), "analyze").open_staging() as staging:
        for name, text in files.items():
            (staging / name).write_text(text)


def read_output():
    assert not list(Path().rglob("*.partial"))
    return {path.name: path.read_bytes() for path in Path("out").rglob("[!.]*") if path.is_file()}


def run_without_report(line):
    return run([*line.split(), "--no-report"])


def test_a_rerun_replaces_only_unedited_results():
    write_files(a="1", old="1", edited="1")
    Path("out/edited").write_text("mine")
    Path("out/other").write_text("mine")
    write_files(a="2")
    expected = {"a": b"2", "edited": b"mine", "other": b"mine"}
    assert read_output() == expected
    for name in ("edited", "other"):
        with pytest.raises(PcakitError, match=name):
            write_files(a="3", **{name: "3"})
    assert read_output() == expected


@pytest.mark.parametrize("failing_move", range(1, 6))
def test_an_interrupt_at_any_move_leaves_the_earlier_results(monkeypatch, failing_move):
    write_files(a="1", b="1")
    moves, replace = [], Path.replace

    def replace_or_interrupt(path, target):
        moves.append(path)
        if len(moves) == failing_move:
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_files(a="2", b="2")
    assert read_output() == {"a": b"1", "b": b"1"}
    write_files(a="3", b="3")
    assert read_output() == {"a": b"3", "b": b"3"}


def test_concurrent_runs_do_not_mix():
    with ThreadPoolExecutor(8) as pool:
        runs = [dict.fromkeys("abcdef", str(index)) for index in range(24)]
        list(pool.map(lambda files: write_files(**files), runs))
    assert len(read_output()) == 6
    assert len(set(read_output().values())) == 1


@pytest.mark.parametrize(
    "inputs",
    ["out/scores.csv", "link.csv", "out/sc*.csv", "out", "t.csv --metadata out/scores.csv"],
)
def test_an_input_is_never_replaced(inputs, capsys, read_files):
    assert run_without_report("analyze t.csv -k 3 -o out") == 0
    Path("link.csv").symlink_to("out/scores.csv")
    before = read_files()
    assert run_without_report(f"analyze {inputs} -o out --overwrite") == 2
    assert "is an input" in capsys.readouterr().err
    assert read_files() == before


def test_redirected_standard_input_is_never_replaced(monkeypatch, capsys):
    assert run_without_report("analyze t.csv -k 3 -o out") == 0
    with Path("out/scores.csv").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert run_without_report("analyze - -o out") == 2
    assert "is an input" in capsys.readouterr().err


def test_save_protects_inputs_and_other_results(read_files):
    pcakit.analyze("t.csv", 3).save("out", report=False)
    before = read_files()
    with pytest.raises(PcakitError, match="is an input"):
        pcakit.analyze("out/scores.csv").save("out", report=False, overwrite=True)
    regression = pcakit.regress("t.csv", "d")
    with pytest.raises(PcakitError, match="results of pcakit analyze") as error:
        regression.save("out", report=False)
    assert read_files() == before
    regression.save("out", report=False, **error.value.remedies[0])
    assert pcakit.load("out/model.npz").targets == ("d",)


@pytest.mark.parametrize(
    "line",
    [
        "regress t.csv --target d --no-report -o t_pca",
        "analyze feb/t.csv --no-report",
        "fit t.csv -o t_pca/model.npz",
        "transform t_pca/model.npz feb/t.csv -o t_pca/scores.csv",
    ],
)
def test_other_results_are_replaced_only_on_request(line, table, capsys, read_files):
    Path("feb").mkdir()
    table[:30].to_csv("feb/t.csv")
    assert run_without_report("analyze t.csv") == 0
    before = read_files()
    assert run(line.split()) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert read_files() == before
    assert run([*line.split(), "--overwrite"]) == 0
    assert read_files() != before


def test_a_rerun_follows_its_input_through_edits_and_moves(table, tmp_path, monkeypatch):
    assert run_without_report("analyze t.csv") == 0
    table[1:].to_csv("t.csv")
    assert run_without_report("analyze t.csv") == 0
    Path("data").mkdir()
    shutil.move("t.csv", "data")
    assert run_without_report("analyze data/t.csv") == 0
    Path("project").mkdir()
    for name in ("data", "t_pca"):
        shutil.move(name, "project")
    monkeypatch.chdir("project")
    table[2:].to_csv("data/t.csv")
    assert run_without_report("analyze data/t.csv") == 0
    assert len(pd.read_csv("t_pca/scores.csv")) == 38
    assert tmp_path.name not in Path("t_pca/.pcakit-files.json").read_text()


def test_another_input_replaces_results_in_a_named_directory(table):
    table[:30].to_csv("other.csv")
    assert run_without_report("analyze t.csv -o out") == 0
    assert run_without_report("analyze other.csv -o out") == 0
    assert len(pd.read_csv("out/scores.csv")) == 30


def test_piped_input_is_identified_by_its_content(table, monkeypatch):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    for rows, expected_status in [(table, 0), (table, 0), (table[1:], 2)]:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe(rows.to_csv().encode())))
        assert run_without_report("analyze -") == expected_status


def test_a_directory_from_version_0_1_is_recognised():
    assert run_without_report("regress t.csv --target d -o out") == 0
    path = Path("out/.pcakit-files.json")
    path.write_text(json.dumps(json.loads(path.read_text())["checksums"]))
    assert run_without_report("analyze t.csv -o out") == 2
    assert run_without_report("regress t.csv --target c -o out") == 0


@requires_posix
@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("analyze t.csv --no-report -o out", "out/model.npz"),
        ("fit t.csv -o new.npz", "new.npz"),
        ("transform m.npz t.csv -o scores.parquet", "scores.parquet"),
    ],
)
def test_permissions_are_kept_and_obeyed(line, name, capsys):
    pcakit.fit("t.csv").save("m.npz")
    path = Path(name)
    assert run(line.split()) == 0
    path.chmod(0o600)
    assert run(line.split()) == 0
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o444)
    inode = path.stat().st_ino
    assert run([*line.split(), "--overwrite"]) == 2
    assert "read-only" in capsys.readouterr().err
    with pytest.raises(PcakitError, match="read-only"):
        pcakit.fit("t.csv").save(path)
    assert path.stat().st_ino == inode


@requires_posix
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_child_writes_the_same_tables(table, monkeypatch):
    monkeypatch.setattr("pcakit.reports.output.csv_files.MAX_CELLS_WITHOUT_POLARS", 0)
    table.rename(index={"s0": "=1+1", "s1": 'a,"b"'}).to_csv("t.csv")
    analysis = pcakit.analyze("t.csv", 2)
    analysis.save("parent", report=False)
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: analysis.save("child", report=False), daemon=True)
    child.start()
    child.join(30)
    child.kill()
    for path in Path("parent").glob("*.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(Path("child", path.name)), pd.read_csv(path))


@pytest.fixture
def earlier_output():
    """The contents of the directory from a first run on a larger t.csv."""
    pd.DataFrame(known.generate_signal(3000, 6), columns=list("abcdef")).to_csv(
        "t.csv", index=False
    )
    pcakit.analyze("t.csv", 1).save("out", report=False)
    return read_output()


def format_limit(resource, size):
    return f"import resource; resource.setrlimit(resource.{resource}, ({size}, {size}))"


@requires_posix
@pytest.mark.parametrize(("max_bytes", "flags"), [(20_000, ["--no-report"]), (1_000_000, [])])
def test_a_full_disk(earlier_output, run_process, max_bytes, flags):
    setup = format_limit("RLIMIT_FSIZE", max_bytes)
    process = run_process("analyze", "t.csv", "-o", "out", *flags, setup=setup)
    assert (process.returncode, "Traceback" in process.stderr) == (2, False)
    assert "Cannot write" in process.stderr
    assert read_output() == earlier_output


def test_a_denied_write(earlier_output, monkeypatch):
    def deny_access(*_, **__):
        raise PermissionError(13, "Permission denied")

    analysis = pcakit.analyze("t.csv")
    monkeypatch.setattr(os, "mkdir", deny_access)  # permissions do not stop root, as whom CI runs
    with pytest.raises(PcakitError, match="Cannot write out: Permission denied"):
        analysis.save("out")
    assert read_output() == earlier_output


@requires_posix
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM"])
def test_a_signal_while_writing(earlier_output, signal_name):
    command = [sys.executable, "-m", "pcakit", "analyze", "t.csv", "-o", "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any(Path("out").glob("*.partial")):
            time.sleep(0.002)
        process.send_signal(getattr(signal, signal_name))
        assert "Traceback" not in process.stderr.read()
    assert process.returncode in (130, -signal.SIGINT)  # a shell shows both as 130
    assert read_output() == earlier_output


@requires_linux
def test_a_memory_limit_refuses_what_cannot_fit(run_process):
    np.lib.format.open_memmap("t.npy", "w+", np.uint8, (14_000, 12_000))
    process = run_process("fit", "t.npy", setup=format_limit("RLIMIT_AS", 4 << 30))
    assert (process.returncode, "Traceback" in process.stderr) == (2, False)
    assert "budget is 1.5 GB" in process.stderr


@requires_linux
def test_a_memory_limit_too_low_for_the_libraries(run_process):
    process = run_process("analyze", "t.csv", setup=format_limit("RLIMIT_AS", 10**9))
    assert (process.returncode, "Raise the limit (ulimit -v)" in process.stderr) == (2, True)
    assert not Path("t_pca").exists()
