"""The methods through the command, and in their charts and output directories."""

import json
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from known import generate_signal
from numpy.testing import assert_allclose
from sklearn.datasets import make_circles

import pcakit
from pcakit import PcakitError
from pcakit.cli import run

matplotlib.use("Agg")
WINE = str(Path(pcakit.__file__).with_name("data") / "wine.csv")


def test_regress_then_predict_with_the_command(tmp_path, capsys):
    output_directory, new, output_path = (
        tmp_path / "out",
        tmp_path / "new.csv",
        tmp_path / "predicted.csv",
    )
    assert (
        run(["regress", WINE, "--target", "alcohol", "--cv", "5", "-o", str(output_directory)]) == 0
    )
    assert "5-fold cross-validation" in " ".join(capsys.readouterr().out.split())
    figures = {path.stem for path in (output_directory / "figures").iterdir()}
    assert figures == {"errors", "predictions", "coefficients"}
    assert (output_directory / "report.html").is_file() and (
        output_directory / "results.xlsx"
    ).is_file()
    table = pd.read_csv(WINE).drop(columns="alcohol")
    table.loc[4, "proline"] = 9000
    table.to_csv(new, index=False)
    assert (
        run(["transform", str(output_directory / "model.npz"), str(new), "-o", str(output_path)])
        == 0
    )
    predicted, coefficients = (
        pd.read_csv(output_path),
        pd.read_csv(output_directory / "coefficients.csv", index_col=0),
    )
    slopes = coefficients["alcohol"]
    expected = slopes.iloc[0] + table[slopes.index[1:]] @ slopes.iloc[1:]
    assert_allclose(predicted["alcohol_predicted"], expected)
    assert predicted["outside"][4] and predicted["outside"].sum() < 8


def test_kernel_pca_with_the_command(tmp_path, capsys):
    output_directory, model, output_path = (
        tmp_path / "out",
        tmp_path / "model.npz",
        tmp_path / "scores.csv",
    )
    options = ["--kernel", "rbf", "-k", "3"]
    assert (
        run(
            [
                "analyze",
                WINE,
                *options,
                "--group",
                "cultivar",
                "--clusters",
                "3",
                "-o",
                str(output_directory),
            ]
        )
        == 0
    )
    assert "Kernel PCA of wine.csv" in capsys.readouterr().out
    assert {"scree", "scores", "correlations", "clusters"} <= {
        path.stem for path in (output_directory / "figures").iterdir()
    }
    assert run(["fit", WINE, *options, "-o", str(model)]) == 0
    assert run(["transform", str(model), WINE, "-o", str(output_path)]) == 0
    assert_allclose(
        pd.read_csv(output_path, index_col=0),
        pd.read_csv(output_directory / "scores.csv", index_col=0),
        atol=1e-10,
    )


@pytest.mark.parametrize(
    ("arguments", "table"),
    [
        (["regress", "--target", "alcohol", "--target", "hue"], "rmsecv"),
        (["analyze", "--kernel", "linear"], "correlations"),
        (["analyze", "--robust", "--clusters", "3"], "cluster_markers"),
    ],
)
def test_json(arguments, table, tmp_path, capsys):
    assert run([*arguments, WINE, "--json", "--no-report", "-o", str(tmp_path / "out")]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert len(printed[table]) == len(pd.read_csv(tmp_path / "out" / f"{table}.csv")) > 5


def test_regression_charts_hold_the_numbers():
    result = pcakit.regress(WINE, ["alcohol", "hue"], 4)
    assert_allclose(result.plot.errors("hue").lines[0].get_ydata(), result.rmsecv["hue"])
    traces = result.plot.predictions("hue", plotly=True).data
    points = next(trace for trace in traces if len(trace.x) == 178)
    assert_allclose(points.y, result.predictions["hue_cross_validated"], 1e-3)
    assert result.plot.coefficients(standardized=False).get_xlabel() == "Change per unit"
    with pytest.raises(PcakitError, match="alcohol and hue"):
        result.plot.errors("ash")


def test_a_kernel_analysis_finds_rings_that_no_variable_follows():
    rows, ring = make_circles(300, factor=0.3, noise=0.04, random_state=0)
    analysis = pcakit.analyze(rows, 1, kernel="rbf", group=ring)
    assert analysis.cluster(2).agreement == 1
    assert "PC1 follows no variable" in analysis.findings[1]
    assert_allclose(
        analysis.correlations["PC1"], np.corrcoef(analysis.scores["PC1"], rows.T)[0, 1:]
    )
    assert_allclose(analysis.scores, analysis.model.transform(rows), atol=1e-10)
    assert analysis.cluster(2).plot().get_legend().get_title().get_text() == "cluster"
    assert not hasattr(analysis.plot, "biplot")
    with pytest.raises(PcakitError, match="robust"):
        pcakit.analyze(rows, kernel="rbf", robust=True)


@pytest.mark.parametrize(
    "make",
    [
        lambda: pcakit.analyze([[0.0], [1.0]], kernel="rbf"),
        lambda: pcakit.analyze(np.eye(5) + 1, kernel="precomputed"),
        lambda: pcakit.analyze(generate_signal(6000, 4), kernel="rbf", landmarks=50),
        lambda: pcakit.analyze(generate_signal(20, 40), kernel=np.dot),
        lambda: pcakit.regress([[0.0], [1.0], [3.0]], [1, 2, 3]),
        lambda: pcakit.regress(generate_signal(6000, 40), generate_signal(6000, 8, seed=1)),
    ],
)
def test_every_figure_of_an_unusual_result_can_be_built(make):
    report = make().build_report()
    assert report.findings and "pcakit." in report.command
    assert all(figure.build().title for figure in report.figures) and len(report.figures) >= 2


def test_a_spectrums_largest_effects_are_bands_on_the_scale_of_its_chart(reference):
    result = pcakit.regress(reference / "gasoline.csv", "octane", 16, scale="center")
    assert "1204 nm to 1222 nm" in result.findings[-1]
    curve = max(result.plot.coefficients().lines, key=lambda line: len(line.get_xdata()))
    assert 1204 <= curve.get_xdata()[np.abs(curve.get_ydata()).argmax()] <= 1222
