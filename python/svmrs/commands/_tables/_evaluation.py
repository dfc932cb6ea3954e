"""How well predictions match a table's targets, added up a batch at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from svmrs._data.types import Labels
from svmrs.commands._scores import Scores


class _Classes:
    """Labels are compared as text. A target that is missing is ""."""

    def __init__(self) -> None:
        self._true, self._predicted, self._correct = (Counter[str]() for _ in range(3))

    def add(self, predictions: Labels, targets: Labels) -> None:
        predictions, targets = predictions.astype(str), targets.astype(str)
        is_known = targets != ""
        self._true.update(targets[is_known].tolist())
        self._predicted.update(predictions[is_known].tolist())
        self._correct.update(targets[predictions == targets].tolist())

    def lines(self) -> Iterator[str]:
        if not (count := self._true.total()):
            return
        correct = self._correct.total()
        yield f"Accuracy = {100 * correct / count:g}% ({correct}/{count}) (classification)"
        labels = sorted(self._true | self._predicted)
        if all(label.removeprefix("-").isdecimal() for label in labels):
            labels.sort(key=int)
        width = max(map(len, ["class", *labels]))
        yield f"{'class':{width}}  precision  recall     rows"
        for label in labels:
            precision = _share(self._correct[label], self._predicted[label])
            recall = _share(self._correct[label], self._true[label])
            yield f"{label:{width}}  {precision:>9}  {recall:>6}  {self._true[label]:7}"


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.3f}" if whole else "-"


class _Amounts:
    """A target that is missing is NaN."""

    def __init__(self) -> None:
        self._scores, self._absolute_error = Scores(), 0.0

    def add(self, predictions: Labels, targets: Labels) -> None:
        if (is_known := ~np.isnan(targets)).any():
            self._scores.add(predictions[is_known], targets[is_known])
            self._absolute_error += float(np.abs(predictions - targets)[is_known].sum())

    def lines(self) -> Iterator[str]:
        if (scores := self._scores).count:
            yield f"Mean squared error = {scores.mean_squared_error:g} (regression)"
            yield f"Mean absolute error = {self._absolute_error / scores.count:g} (regression)"
            yield f"R2 = {scores.determination:g} (regression)"


class Evaluation:
    """The results for each of a model's targets."""

    def __init__(self, purpose: str, targets: Sequence[str]) -> None:
        self._parts = {name: _Amounts() if purpose == "regress" else _Classes() for name in targets}

    def add(self, predictions: Labels, targets: Labels) -> None:
        """Both have a column for each target, or one dimension if there is one target."""
        pairs = (each.reshape(len(each), -1).T for each in (predictions, targets))
        for part, predicted, true in zip(self._parts.values(), *pairs, strict=True):
            part.add(predicted, true)

    def lines(self) -> Iterator[str]:
        for name, part in self._parts.items():
            if len(self._parts) > 1:
                yield f"{name}:"
            yield from part.lines()
