"""Fits on a real cluster of worker processes, on the loopback address."""

import os
import socket

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose, assert_array_equal

import pcakit
from pcakit.cli import run

ROWS = generate_signal(6000, 10) + 1e6


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_an_array_on_the_workers(client):
    values, _, scores = compute_expected_pca(ROWS, "standard")
    rows = da.from_array(ROWS, chunks=(500, 10)).persist()
    model = pcakit.fit(rows)
    assert_allclose(model.eigenvalues, values, rtol=1e-8)
    assert_allclose(model.transform(rows).compute(), scores, atol=1e-8)


def test_files_read_by_the_workers(client, tmp_path):
    table = pd.DataFrame(ROWS, columns=list("abcdefghij"))
    for number in range(3):
        part = table.iloc[number::3, :: -1 if number else 1]
        part.to_csv(tmp_path / f"{number}.csv", index=False, sep=";", decimal=",")
    arguments = ["fit", f"{tmp_path}/*.csv", "-o", f"{tmp_path}/m.npz"]
    assert run([*arguments, "--scheduler", client.scheduler.address]) == 0
    model = pcakit.load(tmp_path / "m.npz")
    assert_allclose(model.eigenvalues, compute_expected_pca(ROWS, "standard")[0], rtol=1e-8)
    assert any("fold_file" in name for name in client.run_on_scheduler(list_task_prefixes))


def write_partitions(directory, tables):
    for weight, table in enumerate(tables, 1):
        (directory / f"weight={weight}").mkdir()
        table.to_csv(directory / f"weight={weight}" / "part.csv", index=False)


def test_workers_share_the_detection_limit_and_see_partition_columns(client, tmp_path):
    rows = np.exp(generate_signal(300, 4) / 50)
    rows[250, 1], expected = 0.001, rows.copy()
    expected[250, 1], expected[:20, 1] = 0.001, 0.0005
    table = pd.DataFrame(rows, columns=list("abcd")).astype(object)
    table.iloc[:20, 1] = "<LOD"
    write_partitions(tmp_path, [table[:100], table[100:200], table[200:]])
    model = pcakit.fit(tmp_path, scheduler=client.scheduler.address, sample_weight="weight")
    repeated = np.repeat(expected, np.repeat([1, 2, 3], 100), axis=0)
    assert_allclose(model.mean, repeated.mean(axis=0), rtol=1e-12)
    assert_allclose(model.transform(table[:3]), model.transform(expected[:3]))


def test_workers_refuse_a_file_in_another_unit(client, tmp_path):
    table = pd.DataFrame(np.abs(generate_signal(40, 3)), columns=list("abc"))
    write_partitions(tmp_path, [table.assign(c=table["c"].astype(str) + u) for u in (" g", " mg")])
    with pytest.raises(pcakit.PcakitError, match="mg"):
        pcakit.fit(tmp_path, scheduler=client.scheduler.address, memory="100MB")


def list_task_prefixes(dask_scheduler):
    return list(dask_scheduler.task_prefixes)


def test_a_lost_worker_changes_nothing(client, tmp_path):
    def exit_once(block, block_id=None):
        if block_id[0] == 7 and not (tmp_path / "exited").exists():
            (tmp_path / "exited").touch()
            os._exit(1)
        return block

    rows = da.from_array(ROWS, chunks=(500, 10))
    model = pcakit.fit(rows.map_blocks(exit_once, meta=np.empty((0, 0))))
    assert (tmp_path / "exited").exists()
    assert_array_equal(model.weights, pcakit.fit(rows).weights)


def test_an_unreachable_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("pcakit.sources.cluster_files.CONNECT_TIMEOUT_SECONDS", 0.2)
    pd.DataFrame(ROWS[:9], columns=list("abcdefghij")).to_csv(tmp_path / "t.csv", index=False)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(pcakit.PcakitError, match="Cannot reach a Dask scheduler"):
            pcakit.fit(tmp_path / "t.csv", scheduler=address)
