"""A report in the terminal."""

import pytest
from known import FIVE_POINTS, generate_signal
from rich.cells import cell_len

import pcakit
from pcakit.reports.terminal import print_report


@pytest.fixture
def print_result(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def capture_report(result):
        print_report(result.build_report())
        out, err = capsys.readouterr()
        assert max(map(cell_len, out.splitlines())) <= 80
        return out, err

    return capture_report


def test_the_terminal_shows_results_and_notes_apart(wine, print_result):
    out, err = print_result(wine)
    rows = [line.split() for line in out.splitlines()]
    assert ["PC1", "4.7059", "2.1693", "36.2%", "36.2%", "yes"] in rows
    assert ["Kaiser", "3", "66.5%"] in rows
    assert ["flavanoids", "0.9175"] in [row[:2] for row in rows]
    assert all(finding in " ".join(out.split()) for finding in wine.findings)
    assert all(note.statement in err and note.statement not in out for note in wine.notes)


def test_names_are_inert_in_the_terminal(markup, markup_names, print_result):
    out, _ = print_result(markup)
    assert all(name in out for name in markup_names)
    out, err = print_result(pcakit.analyze(markup.data.T))
    assert "bell\\x07\\x1b[2J" in out
    assert not {"\x07", "\x1b"} & set(out + err)


def test_20000_variables_fit_a_few_screens(print_result):
    out, _ = print_result(pcakit.analyze(generate_signal(30, 20_000) * 1e-9, 25, scale="center"))
    assert len(out.splitlines()) < 150
    assert "of 20,000 variables" in " ".join(out.split())


def test_an_explanation_is_shown_step_by_step(print_result):
    explanation = pcakit.explain(FIVE_POINTS, scale="center")
    out, _ = print_result(explanation)
    assert all(step.title in out for step in explanation.steps)
    assert "3.7896" in out
