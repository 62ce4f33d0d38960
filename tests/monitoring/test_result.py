"""The tables, contributions, charts and files of pcakit.monitor, and its command."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import pcakit
from pcakit import PcakitError, cli
from pcakit.analyses.monitoring import scan, spool


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
def test_rows_are_those_of_screen(model, faulty):
    faulty.iloc[5, :2] = faulty.iloc[6, 1:] = np.nan
    rows = pcakit.monitor(model, faulty).rows
    assert_frame_equal(rows.drop(columns="missing_count"), model.screen(faulty))
    assert rows["missing_count"].iloc[4:7].tolist() == [0, 2, 9]
    assert rows["q_limit"].iloc[5] < rows["q_limit"].iloc[4]
    assert rows["outlier"].isna().tolist()[4:7] == [False, False, True]


def test_chunks_change_nothing(model, faulty, monkeypatch):
    batches = np.arange(1000) // 300
    expected = pcakit.monitor(model, faulty, group=batches)
    monkeypatch.setattr(scan, "MAX_TILE_ROWS", 13)
    monkeypatch.setattr(spool, "MAX_RESIDENT_ROWS", 1)
    actual = pcakit.monitor(model, faulty, group=batches)
    for name in ("rows", "alarms", "batches"):
        assert_frame_equal(getattr(actual, name), getattr(expected, name))
    assert actual.findings == expected.findings
    assert_frame_equal(pd.concat(t["rows"] for t in actual.iter_row_tables(26)), expected.rows)


def test_memory_does_not_grow_with_the_rows(model, healthy, monkeypatch):
    monkeypatch.setattr(spool, "MAX_RESIDENT_ROWS", 1)
    batch, peaks = np.tile(healthy.to_numpy(), (30, 1)), []
    for batch_count in (3, 12):
        tracemalloc.start()
        result = pcakit.monitor(model, (batch for _ in range(batch_count)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert result.row_count == 360_000
    assert peaks[1] < 1.1 * peaks[0]
    with pytest.raises(PcakitError, match="only once"):
        result.contributions(3)


def test_batches_are_summarised(model, faulty):
    result = pcakit.monitor(model, faulty.assign(lot=np.repeat(list("edcba"), 200)), group="lot")
    batches = result.batches
    assert batches.index.tolist() == list("edcba")
    assert_allclose(batches["mean_q"], result.rows["q"].to_numpy().reshape(5, 200).mean(axis=1))
    assert batches["alarm_row_count"].idxmax() == "b"


@pytest.mark.parametrize("faults", [{"s4": 30}, {"s4": 1e4}, {"s0": -50, "s8": 20}])
def test_contributions_give_each_fault_its_size_and_smear_nothing(model, plant, healthy, faults):
    for sensor, size in faults.items():
        healthy = plant.add_fault(healthy, sensor, 10, size)
    healthy.iloc[10, 2] = np.nan
    table = pcakit.monitor(model, healthy).contributions(healthy.index[10])
    assert set(table.index[: len(faults)]) == set(faults)
    sizes = (table["deviation"] / plant.noise_sd).drop("s2")
    assert_allclose(sizes, pd.Series(faults).reindex(sizes.index, fill_value=0), atol=4)
    assert_allclose(table["value"], healthy.iloc[10][table.index])
    assert np.isfinite(table.loc["s2", "expected"])


def test_contributions_undo_a_logarithm(plant):
    model = pcakit.analyze(plant.simulate(500), 3, log=10).model
    rows = plant.add_fault(plant.simulate(3), "s4", 1, 40)
    table = pcakit.monitor(model, rows).contributions("2026-03-01 00:01")
    assert table["deviation"].iloc[0] / plant.noise_sd["s4"] == pytest.approx(40, abs=5)


def test_a_supplementary_row_has_contributions(plant):
    rows = plant.add_fault(plant.simulate(300), "s4", 7, 30).set_axis(
        [f"r{index}" for index in range(300)]
    )
    analysis = pcakit.analyze(rows, 3, supplementary="r7")
    table = analysis.contributions("r7")
    assert table["contribution"].idxmax() == "s4"
    assert table["deviation"]["s4"] / plant.noise_sd["s4"] == pytest.approx(30, abs=4)


def test_polars_gives_polars(model, faulty):
    result = pcakit.monitor(model, pl.from_pandas(faulty.reset_index()))
    assert isinstance(result.rows, pl.DataFrame)
    assert result.alarms["variable"].to_list() == ["s4"]


def test_a_model_without_limits_is_refused(healthy):
    with pytest.raises(PcakitError, match="model of analyze"):
        pcakit.monitor(pcakit.fit(healthy, 3), healthy)


def test_the_control_chart_shows_q_against_time(model, faulty):
    result = pcakit.monitor(model, faulty)
    axes = result.plot.q()
    series = max(axes.lines, key=lambda line: len(line.get_ydata()))
    assert_allclose(series.get_ydata(), result.rows["q"])
    assert axes.get_xlabel() == "Time"
    assert len(result.plot().axes) == 3


def test_a_long_series_keeps_its_peak_in_the_chart(model, healthy, monkeypatch):
    monkeypatch.setattr(scan, "MAX_TILE_ROWS", 3000)
    rows = np.tile(healthy.to_numpy(), (20, 1))
    rows[12_345, 0] *= 3
    result = pcakit.monitor(model, rows)
    x, y = max((line.get_data() for line in result.plot.q().lines), key=lambda xy: len(xy[0]))
    assert 1000 < len(x) <= 4000
    assert (x[y.argmax()], y.min()) == (12_345, result.rows["q"].min())


def test_the_command(model, healthy, faulty, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model.save("plant.npz")
    healthy.to_csv("healthy.csv")
    faulty.to_csv("faulty.csv")
    flags = ["--no-report", "--json", "--fail-on-alarm"]
    assert cli.run(["monitor", "plant.npz", "healthy.csv", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["alarms"] == []
    assert cli.run(["monitor", "plant.npz", "faulty.csv", *flags]) == 1
    expected = pcakit.monitor(model, faulty)
    alarms = pd.read_csv("faulty_monitor/alarms.csv", parse_dates=["start"])
    assert alarms[["start", "variable"]].to_numpy().tolist() == [[expected.alarms.start[0], "s4"]]
    assert_allclose(pd.read_csv("faulty_monitor/rows.csv")["q"], expected.rows["q"], rtol=1e-5)
    assert cli.run(["monitor", "plant.npz", "faulty.csv"]) == 0
    page = (tmp_path / "faulty_monitor" / "report.html").read_text()
    assert "s4 is the variable most responsible" in page
    assert "pcakit monitor plant.npz faulty.csv" in page
