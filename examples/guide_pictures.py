"""Draws the pictures of docs/guide.md: ``python examples/guide_pictures.py docs/images``."""

import argparse
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import make_blobs, make_moons
from sklearn.model_selection import GridSearchCV
from svmrs import SVC, SVR, NuSVC, NuSVR, OneClassSVM, plot

type Data = tuple[Any, Any]


def row_of(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(3.7 * count + 0.6, 3.5), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def compare(draw: Any, data: Data, models: dict[str, Any]) -> Figure:
    """One panel for each model, over a shared legend."""
    figure, axes = row_of(len(models))
    entries = {}
    for ax, (title, model) in zip(axes, models.items(), strict=True):
        draw(model.fit(*data), *data, ax=ax).set_title(title)
        handles, labels = ax.get_legend_handles_labels()
        for handle, label in zip(handles, labels, strict=True):
            entries[label.split(",")[0]] = handle
        ax.legend().remove()
    columns = 3 * len(models)
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)
    return figure


def pictures() -> Iterator[tuple[str, Figure]]:
    def clouds(spread: float) -> Data:
        X, y = make_blobs(60, centers=[(-1, -1), (1, 1)], cluster_std=spread, random_state=3)
        return X, y

    moons = make_moons(150, noise=0.25, random_state=1)
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, (70, 1))
    wave = x, np.sinc(x[:, 0]) + random.normal(0, 0.12, len(x))
    boundary, tube = plot.decision_boundary, plot.regression_tube

    hard = SVC(kernel="linear", C=np.inf)
    yield "hard-margin", compare(boundary, clouds(0.45), {"C = inf": hard})
    soft = {f"C = {C}": SVC(kernel="linear", C=C) for C in (0.05, 10)}
    soft["C = 10, squared hinge"] = SVC(kernel="linear", C=10, loss="squared_hinge")
    yield "soft-margin", compare(boundary, clouds(1.0), soft)
    widths = {f"gamma = {gamma}": SVC(C=10, gamma=gamma) for gamma in (0.05, 1, 50)}
    yield "kernel-width", compare(boundary, moons, widths)

    figure, (left, right) = row_of(2)
    many = make_moons(600, noise=0.25, random_state=1)
    grid = {"C": np.logspace(-2, 3, 6), "gamma": np.logspace(-2, 2, 5)}
    search = GridSearchCV(SVC(), grid).fit(*many)
    plot.search_heatmap(search, ax=left).set_title("Cross-validated accuracy")
    plot.margin_distribution(search, *many, ax=right).set_title("The best model's margins")
    yield "selection", figure

    nus: dict[str, Any] = {f"NuSVC, nu = {nu}": NuSVC(nu=nu, gamma=1) for nu in (0.2, 0.5)}
    nus["OneClassSVM, nu = 0.1"] = OneClassSVM(nu=0.1, gamma=2)
    yield "nu", compare(boundary, moons, nus)
    tubes: dict[str, Any] = {"SVR, epsilon = 0.3": SVR(epsilon=0.3, gamma=1)}
    tubes |= {f"NuSVR, nu = {nu}": NuSVR(nu=nu, gamma=1) for nu in (0.2, 0.6)}
    yield "tube", compare(tube, wave, tubes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the PNG files")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in pictures():
        full_colour = io.BytesIO()
        figure.savefig(full_colour, dpi=80)
        # A palette makes the file a third of the size.
        image = Image.open(full_colour).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
        image.save(folder / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
