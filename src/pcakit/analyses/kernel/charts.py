"""The charts in which a kernel PCA differs from an ordinary one."""

from dataclasses import replace

from pcakit.analyses.scores.charts import ScoreCharts
from pcakit.analyses.scores.result import ScoreResult
from pcakit.charts.chart import Chart, ColorBar
from pcakit.charts.heat_maps import build_heat_map
from pcakit.charts.palette import DIVERGING
from pcakit.charts.scree import build_scree_chart
from pcakit.charts.text import join_sentences
from pcakit.fitting.kernel.fit import KernelFit


class KernelCharts(ScoreCharts[ScoreResult[KernelFit]]):
    def build_scree(self) -> Chart:
        model = self.result.fitted.model
        chart = build_scree_chart(model.spectrum / model.total_variance, self.kept_count)
        caption = f"Shares of the variance in the feature space of the {model.kernel}."
        return replace(chart, caption=join_sentences(caption, chart.caption))

    def build_heatmap(self) -> Chart:
        values, titles = self.result.correlations.to_numpy(), self.titles[: self.kept_count]
        title = "Correlations of the variables with the components"
        chart = build_heat_map(self.variables, values, titles, title)
        caption = (
            "A correlation sees only the straight-line part of a relation, which may be curved."
        )
        color_bar = ColorBar("Correlation", -1, 1, DIVERGING)
        return replace(chart, color_bar=color_bar, caption=join_sentences(caption, chart.caption))
