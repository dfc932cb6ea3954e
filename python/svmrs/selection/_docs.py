"""The parts of the searches' docstrings that they share."""

from svmrs.estimators._docs import fill_sections

SEARCH_SECTIONS = {
    "Cs": """
        Cs : int or array-like, default=None
            The values of C to try, or how many to take from a range that suits the data. By
            default the search starts with 7, and adds more for as long as the best is the
            smallest or the largest.
        """,
    "supervised_parameters": """
        gammas : int or array-like, default=None
            The values of gamma to try, or how many. By default the search starts with 5, from 0.1
            to 10 times the "scale" value of X. A list may include "scale" and "auto". Kernels
            without a gamma ignore it.
        scoring : str or callable, default=None
            Any one scikit-learn scorer; by default, accuracy or R^2.
        """,
    "search_parameters": """
        cv : int, splitter or iterable of splits, default=None
            As in ``GridSearchCV``: by default 5 folds, not shuffled, and stratified for classes.
        refit : bool, default=True
            Whether to train `best_estimator_`, which predictions need.
        preprocess : bool, default=False
            As for the plain estimator. Each fold learns it from its own training rows.
        kernel, degree, coef0, tol, shrinking, cache_size, probability, random_state
            As for the plain estimator.
        max_iter, max_time, n_jobs, verbose
            As for the plain estimator. `max_iter` and `max_time` limit each single problem in the
            search, and not the whole search.
        """,
    "search_attributes": """
        best_params_ : dict
            The parameters with the best mean score. A tie goes to the first, but in a default grid,
            values inside the grid come before those on its edge.
        best_score_ : float
            Their mean cross-validated score.
        best_index_ : int
            Their index in `cv_results_`.
        best_estimator_ : estimator
            The plain estimator with those parameters, trained on all the samples.
        cv_results_ : dict of arrays
            The parameters, test scores and ranks, under the keys of ``GridSearchCV``.
        scorer_ : callable
            The scorer.
        n_splits_ : int
            The number of splits.
        n_iter_, n_features_in_, feature_names_in_
            As for `best_estimator_`.
        """,
}


def with_search_docs[T](cls: type[T]) -> type[T]:
    """Fills in each ``{section}`` of a search's docstring."""
    return fill_sections(cls, SEARCH_SECTIONS)
