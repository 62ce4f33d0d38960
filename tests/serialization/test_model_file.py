"""The model file."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known import generate_signal
from numpy.testing import assert_allclose, assert_array_equal

import pcakit
from pcakit import PcakitError

TABLE = pd.DataFrame(np.exp(generate_signal(30, 4) / 30), columns=["a", "样品", "=c", "d"])


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    incomplete = TABLE.copy()
    incomplete.iloc[3, 1] = np.nan
    model = pcakit.analyze(incomplete, 2, normalize="pqn", log=True).model
    path = tmp_path_factory.mktemp("models") / "model.npz"
    model.save(path)
    return model, path


def rewrite_file(path, change):
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("header").tobytes())
    change(header, arrays)
    np.savez(
        path.with_name("changed.npz"),
        header=np.frombuffer(json.dumps(header).encode(), "u1"),
        **arrays,
    )
    return path.with_name("changed.npz")


def test_round_trip(saved_model):
    model, path = saved_model
    loaded = pcakit.load(path)
    assert_array_equal(loaded.transform(TABLE), model.transform(TABLE))
    pd.testing.assert_frame_equal(loaded.screen(TABLE), model.screen(TABLE))
    for name in ("variables", "n_samples", "rank", "notes", "convergence"):
        assert getattr(loaded, name) == getattr(model, name)
    assert [note.kind for note in loaded.notes] == [note.kind for note in model.notes]


def test_a_newer_file_says_so(saved_model):
    with pytest.raises(PcakitError, match="newer pcakit"):
        pcakit.load(rewrite_file(saved_model[1], lambda header, _: header.update(version=99)))


def test_a_pickle_is_never_opened(saved_model):
    pickled = rewrite_file(
        saved_model[1], lambda _, arrays: arrays.update({"model.weights": np.array([{}])})
    )
    with pytest.raises(PcakitError, match="damaged"):
        pcakit.load(pickled)


def test_a_failed_save_keeps_the_earlier_file(saved_model, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    model, path = saved_model
    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", raise_disk_full)
    with pytest.raises(PcakitError, match="No space"):
        model.save(path)
    assert path.read_bytes() == before
    assert not list(path.parent.glob(".*"))


@settings(max_examples=200)
@given(st.data())
def test_damaged_bytes_give_the_right_result_or_a_clear_error(saved_model, data):
    model, path = saved_model
    content = bytearray(path.read_bytes())
    index = data.draw(st.integers(0, len(content) - 1))
    content[index : index + data.draw(st.sampled_from([1, 1, 9, 10**6]))] = data.draw(
        st.binary(max_size=2)
    )
    path.with_name("damaged.npz").write_bytes(content)
    try:
        loaded = pcakit.load(path.with_name("damaged.npz"))
    except PcakitError:
        return
    pd.testing.assert_frame_equal(loaded.screen(TABLE), model.screen(TABLE))


@settings(max_examples=150)
@given(st.data())
def test_an_edited_file_never_gives_a_traceback(saved_model, data):
    def edit(header, arrays):
        if data.draw(st.booleans()):
            name = data.draw(st.sampled_from(sorted(arrays)))
            corrupt = data.draw(st.sampled_from([np.ravel, lambda a: a[:1], lambda a: a * np.nan]))
            arrays[name] = corrupt(arrays[name])
            return
        part = header["model"]
        while isinstance(part[key := data.draw(st.sampled_from(sorted(part)))], dict) and part[key]:
            part = part[key]
        part[key] = data.draw(st.sampled_from([None, "x", -1, [], {}]))

    try:
        scores = pcakit.load(rewrite_file(saved_model[1], edit)).screen(TABLE)
    except PcakitError:
        return
    assert len(scores) == len(TABLE)


def test_new_cells_are_read_by_the_conventions_of_the_training_file(tmp_path):
    lines = [f"s{i},{4 + i % 5},{1000 + 7 * i % 11} mg" for i in range(12)]
    header = ["# owner: someone@example.org", "sample,lead,mass"]
    (tmp_path / "train.csv").write_text("\n".join([*header, "s12,<LOD,1003 mg", *lines]))
    pcakit.fit(tmp_path / "train.csv").save(tmp_path / "model.npz")
    content = (tmp_path / "model.npz").read_bytes()
    assert b"someone" not in content
    assert str(tmp_path).encode() not in content
    model, path = pcakit.load(tmp_path / "model.npz"), tmp_path / "new.csv"
    path.write_text("sample,lead,mass\nnew,<LOD,1065 mg\nother,0.1,1000 mg\n")
    assert_allclose(model.transform(path)[:1], model.transform([[2, 1065]]))
    path.write_text("sample,lead,mass\nnew,5,1.065 g\n")
    with pytest.raises(PcakitError, match="mg"):
        model.transform(path)


def test_save_replaces_a_model_but_not_a_table(saved_model, tmp_path):
    table_path, model_path = tmp_path / "table.csv", tmp_path / "fit.model"
    table_path.write_text("a,b\n1,2\n")
    with pytest.raises(PcakitError, match="not a pcakit model") as caught:
        saved_model[0].save(table_path)
    assert table_path.read_text() == "a,b\n1,2\n"
    saved_model[0].save(table_path, **caught.value.remedies[0])
    assert pcakit.load(table_path).n_components == 2
    pcakit.fit(TABLE, 1).save(model_path)
    saved_model[0].save(model_path)
    assert pcakit.load(model_path).n_components == 2
