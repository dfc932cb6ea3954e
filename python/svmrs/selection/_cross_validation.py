"""Scoring any number of grid points on one set of splits, here or on a cluster."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from svmrs._data.types import Features, Floats
from svmrs.estimators._probability import missing_probabilities
from svmrs.selection._axes import Axis, Explored, Point, explore, mean_score
from svmrs.selection._cluster import cluster_threads, score_on_cluster
from svmrs.selection._prepared import Prepared, Split
from svmrs.selection._scoring import GridScorer, Scoring


@dataclass
class CrossValidation:
    #: For the progress bar.
    title: str
    #: As the user gave it.
    X: Features
    job: Prepared
    splits: list[Split]
    scoring: Scoring
    #: The problems that have stopped short so far.
    unconverged: int = 0

    def scores(self, points: Sequence[Point], scoring: Scoring | None = None) -> Floats:
        """By point and split."""
        scoring = scoring or self.scoring
        with self.job.progress(self.title) as on_progress:
            grid = GridScorer(self.job, points, self.splits, on_progress)
            # joblib keeps the tasks in this process unless two can run at once.
            if (threads := cluster_threads()) > 1:
                scores, unconverged = score_on_cluster(grid, scoring, threads)
            else:
                scores, unconverged = grid.scores(scoring), grid.unconverged
        self.unconverged += unconverged
        return scores

    def explore(
        self,
        axes: Mapping[str, Axis],
        merit: Callable[[Sequence[Point], Floats], Floats] = mean_score,
    ) -> Explored:
        with self.job.naming_columns():
            grid = self.job.grid(axes)
            try:
                return explore(grid, self.scores, merit)
            except AttributeError as error:
                # A scorer says only that the method is missing.
                if "predict_proba" in str(error) and self._could_calibrate():
                    raise missing_probabilities("predict_proba, which the scorer needs,") from error
                raise

    def _could_calibrate(self) -> bool:
        estimator = self.job.estimator
        return hasattr(type(estimator), "predict_proba") and not estimator._wants_probability()
