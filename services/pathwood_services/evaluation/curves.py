"""Scores by round, as a picture."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pathwood_services.evaluation.comparison import Result


def draw_curves(results: Sequence[Result], title: str, metric: str, path: Path) -> None:
    """One line for each method, and only Qdrant's best. The path's suffix picks the format."""
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    for result in results:
        if not result.strategy:
            ours = result.method in ("auto", "opf", "harmonic")
            axes.plot(result.means, "o-" if ours else ".--", label=result.method)
    axes.set(title=title, xlabel="Rounds of marks", ylabel=metric)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=150)
