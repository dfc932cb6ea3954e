"""The picture of the speed-ups."""

from pathlib import Path

from matplotlib.figure import Figure

TICKS = [0.3, 1, 3, 10, 30, 100]


def draw_ratios(ratios: dict[str, dict[str, float]], path: Path) -> None:
    """A bar for each workload, coloured by its group, on a logarithmic scale from 1."""
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    axes = figure.subplots()
    for group, own in ratios.items():
        names = sorted(own, key=own.__getitem__)
        bars = axes.bar(names, [own[name] - 1 for name in names], bottom=1, label=group)
        axes.bar_label(bars, [f"{own[name]:.{int(own[name] < 10)}f}" for name in names], fontsize=7)
    axes.set_yscale("log")
    axes.set_yticks(TICKS, [f"{tick}x" for tick in TICKS])
    axes.set_ylabel("fastest peer's fit time / svmrs's")
    axes.margins(x=0.01, y=0.08)
    axes.tick_params("x", labelrotation=90, labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(ratios), frameon=False)
    figure.savefig(path, dpi=90)
