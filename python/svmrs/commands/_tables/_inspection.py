"""svmrs inspect on a table."""

from argparse import Namespace

import numpy as np
from sklearn.base import is_classifier, is_regressor

from svmrs.commands._console import source
from svmrs.commands._tables._model import TableModel, load_estimator
from svmrs.data_files.tables._dialect import Dialect
from svmrs.data_files.tables._reading import read_table
from svmrs.diagnostics import diagnose


def inspect(options: Namespace, dialect: Dialect) -> None:
    estimator, batch = load_estimator(options), read_table(source(options.data), dialect)
    model, y = TableModel(estimator, batch, dialect, options), None
    if is_classifier(estimator) or is_regressor(estimator):
        if len(model.targets) != 1:
            raise ValueError(
                f"{batch.file} needs one target column for the inspection; name it with --target"
            )
        y = model.read_targets(batch)[:, 0]
        # Training leaves out the same rows.
        is_known = y != "" if is_classifier(estimator) else ~np.isnan(y)
        batch, y = batch.filter(is_known), y[is_known]
        if is_classifier(estimator):
            classes = dict(zip(estimator.classes_.astype(str), estimator.classes_, strict=True))
            if (unknown := ~np.isin(y, list(classes))).any():
                row = int(unknown.argmax())
                raise batch.error(row, model.targets[0], f"the model has no class {y[row]}")
            y = np.array([classes[label] for label in y], estimator.classes_.dtype)
    report = diagnose(estimator, model.features(batch), y, radius=options.radius)
    print(report)
    if len(report.outliers):
        print("\nThe outliers' rows in the file:", *batch.rows[report.outliers])
