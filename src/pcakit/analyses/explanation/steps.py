"""The steps of a PCA in words and tables. Every number is the fitted model's own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pcakit.analyses.pca.analysis import Analysis
from pcakit.analyses.wording import format_share
from pcakit.fitting.excerpts import read_rows
from pcakit.models.pca import get_component_names
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import format_count, format_names

MAX_WRITTEN_TERMS = 4  # of a sum that is written out
SCALING_STEPS = {
    "standard": ("Standardise", "Subtract each mean and divide by each standard deviation"),
    "center": ("Centre", "Subtract each mean, which moves the origin to the middle of the points"),
    "none": ("Leave the values as they are", "Nothing is subtracted and nothing is scaled"),
    "pareto": ("Pareto-scale", "Subtract each mean and divide by the root of each deviation"),
    "range": ("Scale by range", "Subtract each mean and divide by each range"),
}


@dataclass(frozen=True, eq=False)
class Step:
    title: str
    text: str
    table: pd.DataFrame | None = None
    is_per_sample: bool = False  # whether the table has a row for each sample


def format_number(value: float) -> str:
    """Four decimals without trailing zeros, or four digits where the value is far from 1."""
    if value and not 0.01 <= abs(value) < 1e9:
        return f"{value:.4g}"
    return f"{value + 0.0:.4f}".rstrip("0").rstrip(".")


def _format_factor(value: float) -> str:
    return f"({format_number(value)})" if value < 0 else format_number(value)


def _join_terms(terms: list[str], separator: str = " + ") -> str:
    return separator.join([*terms[:MAX_WRITTEN_TERMS], *["…"] * (len(terms) > MAX_WRITTEN_TERMS)])


def _format_point(values: Array) -> str:
    return f"({_join_terms([format_number(value) for value in values], ', ')})"


def _round_to_zero(values: Array, size: float | Array) -> Array:
    """What is zero by hand is shown as zero, not as rounding noise."""
    return np.where(np.abs(values) > 1e-13 * size, values, 0.0)


class WorkedExample:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.model = model = analysis.fitted.with_components(analysis.fitted.model.rank)
        self.names, self.components = model.variables, get_component_names(model.rank)
        self.index = analysis.samples.names[:]
        self.values = read_rows(analysis.fitted.prepared.source, np.arange(len(self.index)))
        deviations = np.sqrt(model.scaling.variances)
        self.scaled = _round_to_zero(model.scaling.apply(self.values), deviations)
        self.matrix = _round_to_zero(
            model.loadings @ model.loadings.T, np.outer(deviations, deviations)
        )
        self.weights = _round_to_zero(model.weights, 1)
        self.scores = _round_to_zero(self.scaled @ model.weights, np.sqrt(model.eigenvalues))
        self.means = _round_to_zero(model.scaling.mean, model.scaling.sd)
        self.divisor = format_number(model.scaling.divisor)
        self.is_plane = len(self.names) == 2

    def build_steps(self) -> list[Step]:
        steps = [
            self._explain_table(),
            self._explain_means(),
            self._explain_scaling(),
            self._explain_matrix(),
        ]
        steps += [self._explain_polynomial()] if self.is_plane else []
        steps += [
            self._explain_eigenvalues(),
            self._explain_eigenvectors(),
            self._explain_normalization(),
        ]
        return [*steps, self._explain_scores(), self._explain_shares(), self._explain_projection()]

    def _build_sample_step(self, title: str, text: str, values: Array, columns: list[str]) -> Step:
        return Step(title, text, pd.DataFrame(values, self.index, columns), is_per_sample=True)

    def _explain_table(self) -> Step:
        analysis = self.analysis
        sentences = [
            f"{format_count(analysis.sample_count, 'sample')} of "
            f"{format_count(len(self.names), 'variable')}."
        ]
        if analysis.samples.weights is not None:
            sentences.append("In every sum, a row counts as many times as its weight.")
        sentences += [note.statement for note in analysis.decisions if note.kind != "read"]
        if len(cells := analysis.imputed_cells):
            locations = [f"{row.variable} of {row.sample}" for row in cells[:8].itertuples()]
            sentences.append(f"Not measured: {format_names(locations, total=len(cells))}.")
        return self._build_sample_step("The table", " ".join(sentences), self.values, self.names)

    def _explain_means(self) -> Step:
        scaling, weights = self.model.scaling, self.analysis.samples.weights
        terms = [_format_factor(value) for value in self.values[: MAX_WRITTEN_TERMS + 1, 0]]
        if weights is not None:
            pairs = zip(weights, terms, strict=False)
            terms = [f"{format_number(weight)} × {term}" for weight, term in pairs]
        text = (
            f"The mean of {self.names[0]} is ({_join_terms(terms)}) / "
            f"{format_number(scaling.n_samples)} = {format_number(self.means[0])}. "
            f"Standard deviations divide by n − 1 = {self.divisor}."
        )
        table = pd.DataFrame([self.means, scaling.sd], ["mean", "sd"], self.names)
        return Step("Means", text, table)

    def _explain_scaling(self) -> Step:
        scaling = self.model.scaling
        title, text = SCALING_STEPS[self.analysis.options.scale]
        if scaling.method.is_centered:
            expression = f"{format_number(self.values[0, 0])} − {_format_factor(self.means[0])}"
            if scaling.method.power or scaling.scale[0] != 1:
                expression = f"({expression}) / {format_number(scaling.scale[0])}"
            text += f". The first value becomes {expression} = {format_number(self.scaled[0, 0])}"
        text += ". Call this table Z."
        if scaling.method.yields_correlations:
            text += " Variables that share a unit may be only centred instead."
        return self._build_sample_step(title, text, self.scaled, self.names)

    def _explain_matrix(self) -> Step:
        scaling, other = self.model.scaling, min(1, len(self.names) - 1)
        entry = self.matrix[0, other]
        text = (
            "C = ZᵀZ / (n − 1): multiply two columns of Z, add up the products and divide by "
            f"{self.divisor}. For {self.names[0]} and {self.names[other]} that is "
            f"{format_number(entry * scaling.divisor)} / {self.divisor} = {format_number(entry)}. "
            f"The diagonal adds up to the total, {format_number(self.model.total_variance)}."
        )
        title = "Covariance matrix" if scaling.method.is_centered else "Cross-product matrix"
        if scaling.method.yields_correlations:
            title = "Correlation matrix"
            text += " The covariances of standardised variables are their correlations."
        return Step(title, text, pd.DataFrame(self.matrix, self.names, self.names))

    @property
    def _determinant(self) -> float:
        return float(np.prod(self.model.eigenvalues)) if self.model.rank == 2 else 0.0

    def _explain_polynomial(self) -> Step:
        (a, b), (_, d) = self.matrix
        trace, determinant = map(format_number, (self.model.total_variance, self._determinant))
        text = (
            "An eigenvalue λ makes det(C − λI) zero: "
            f"({format_number(a)} − λ)({format_number(d)} − λ) − {_format_factor(b)}² = "
            f"λ² − {trace}λ + {determinant} = 0. "
            f"Its coefficients are the trace {trace} and the determinant {determinant}."
        )
        return Step("Characteristic polynomial", text)

    def _explain_eigenvalues(self) -> Step:
        model, trace = self.model, format_number(self.model.total_variance)
        if self.is_plane:
            first, second = map(format_number, [*model.eigenvalues, 0][:2])
            text = (
                f"λ = ({trace} ± √({trace}² − 4 × {format_number(self._determinant)})) / 2 = "
                f"{first} and {second}."
            )
        else:
            text = "They are the numbers λ for which Cv = λv has a solution v other than zero."
        text += f" Each is the variance along one component, and they add up to {trace}."
        if model.rank < len(self.names):
            text += f" The rank is {model.rank}, so any further one is 0 and has no component."
        return Step("Eigenvalues", text, self.analysis.variance[["eigenvalue"]])

    @property
    def _unscaled_vectors(self) -> tuple[Array, Array]:
        """As solved by hand, with the first entry that is not zero set to 1; and those entries."""
        pivot_rows = np.argmax(np.abs(self.weights) > 1e-6, axis=0)
        pivots = self.weights[pivot_rows, np.arange(self.model.rank)]
        return self.weights / pivots + 0.0, pivots

    def _explain_eigenvectors(self) -> Step:
        vectors, value = self._unscaled_vectors[0], self.model.eigenvalues[0]
        text = "For each λ, solve (C − λI)v = 0. Only v's direction is fixed, so set an entry to 1."
        if self.is_plane and self.matrix[0, 1]:
            (a, b), slope = self.matrix[0], format_number(vectors[1, 0])
            text += (
                f" For PC1, ({format_number(a)} − {format_number(value)}) × 1 + "
                f"{_format_factor(b)} × v₂ = 0 gives v₂ = {slope}: a line of slope {slope}."
            )
        elif self.is_plane:
            text += " The variables are uncorrelated, so their own axes are eigenvectors."
        if self.model.rank > 1 and self.model.eigenvalues[1] > value * (1 - 1e-9):
            text += " The first two eigenvalues are equal, so any turn of that pair does as well."
        return Step("Eigenvectors", text, pd.DataFrame(vectors, self.names, self.components))

    def _explain_normalization(self) -> Step:
        vectors, pivots = self._unscaled_vectors
        squares = _join_terms([f"{_format_factor(value)}²" for value in vectors[:, 0]])
        text = (
            f"Divide each vector by its length, which for PC1 is √({squares}) = "
            f"{format_number(1 / abs(pivots[0]))}, and choose the sign that makes its largest "
            f"entry positive. These are the weights: PC1 = {_format_point(self.weights[:, 0])}."
        )
        if self.is_plane:
            x, y = self.weights[:, 0] * np.sign(pivots[0])
            center = _round_to_zero(self.model.scaling.center, self.model.scaling.sd)
            origin = ", ".join(
                text if "." in text or "e" in text else f"{text}.0"
                for text in map(format_number, center)
            )
            scaled = ", once scaled," if self.model.scaling.method.power else ""
            text += (
                f" The components are the old axes{scaled} turned "
                f"{np.degrees(np.arctan2(y, x)) + 0.0:.2f}° about ({origin})."
            )
        table = pd.DataFrame(self.weights, self.names, self.components)
        return Step("Normalise the eigenvectors", text, table)

    def _explain_scores(self) -> Step:
        pairs = zip(self.scaled[0], self.weights[:, 0], strict=True)
        products = _join_terms(
            [f"{_format_factor(value)} × {_format_factor(weight)}" for value, weight in pairs]
        )
        text = (
            "A sample's score is its position along a component: its row of Z times the weights. "
            f"The first sample has {products} = {format_number(self.scores[0, 0])} on PC1."
        )
        return self._build_sample_step("Scores", text, self.scores, self.components)

    def _explain_shares(self) -> Step:
        model = self.model
        text = (
            f"Each component's share is its eigenvalue over the total. PC1 holds "
            f"{format_number(model.eigenvalues[0])} / {format_number(model.total_variance)} = "
            f"{format_share(model.explained[0])}."
        )
        return Step("Shares of the variance", text, self.analysis.variance.drop(columns="sd"))

    def _explain_projection(self) -> Step:
        model, scaling = self.model, self.model.scaling
        rebuilt = scaling.invert(np.outer(self.scores[:, 0], model.weights[:, 0]))
        distances, residual = np.sum(self.scores[:, 1:] ** 2, axis=1), model.eigenvalues[1:].sum()
        text = (
            "Keeping only PC1 moves each sample to the nearest point on its line: score × weights, "
            "taken back to the original units. "
        )
        if model.rank == 1:
            text += "Every sample is on that line already, so nothing is lost."
        else:
            text += (
                "The squared distances moved in Z add up to "
                f"{format_number(residual * scaling.divisor)}. Divided by {self.divisor} that is "
                f"{format_number(residual)}, the variance of the other components, so "
                f"{format_share(residual / model.total_variance)} is lost."
            )
        table = np.column_stack([_round_to_zero(rebuilt, scaling.sd), distances])
        columns = [*self.names, "squared distance moved"]
        return self._build_sample_step("Projection onto PC1", text, table, columns)
