"""The parts of the linear estimators' docstrings that they share."""

from svmrs.estimators._docs import fill_sections

_SECTIONS = {
    "parameters": """
        C : float, default=1.0
            The regularisation parameter, which multiplies the loss. A lower C regularises more.
        fit_intercept : bool, default=True
            Whether to fit an intercept.
        intercept_scaling : float, default=1.0
            The intercept is the weight of a constant feature of this value, and is penalised like
            any other weight. A large value leaves it almost unregularised.
        preprocess : bool, default=False
            Whether the model standardises numeric columns, one-hot encodes text and categorical
            ones, and fills missing values. A regressor also standardises its targets, so C and
            epsilon are in their standard deviations, while predictions are in their own units.
            The coefficients and the intercepts then apply to the standardised features and targets.
        tol : float, default=1e-4
            The relative duality gap at which training stops. The objective is then within this
            share of its minimum.
        dual : bool or "auto", default="auto"
            Accepted for compatibility with scikit-learn, and ignored: svmrs chooses the solver.
        random_state : int, RandomState or None, default=None
            The seed for the cross-validation of ``probability=True``. Nothing else is random.
        max_iter : int, default=-1
            The most iterations for each decision function, or -1 for no limit.
        max_time : float, default=None
            Seconds after which `fit` returns its model so far, with a ConvergenceWarning.
        warm_start : bool, default=False
            Whether `fit` starts from the current weights. It changes the time, not the optimum.
        n_jobs : int, default=None
            The number of threads. None and -1 mean every core that the process may use, up to
            ``OMP_NUM_THREADS``. The model is exactly the same for any number.
        verbose : bool, default=False
            Whether to show a progress bar.
        """,
    "attributes": """
        duality_gap_ : float
            The largest relative duality gap among the decision functions, in float64.
        objective_ : float
            The primal objective, summed over the decision functions.
        n_iter_ : int
            The most iterations that a function took: Newton steps, and passes over the samples.
        fit_status_ : int
            0 if the fit converged, otherwise 1.
        preprocessor_ : Preprocessor
            With ``preprocess=True``, the transformer from a table to the features that `coef_`
            refers to. It has ``transform`` and ``get_feature_names_out``.
        n_features_in_, feature_names_in_
            The number of columns and the column names of the training set.
        """,
}


def with_linear_docs[T](cls: type[T]) -> type[T]:
    """Fills in each ``{section}`` of a class's docstring."""
    return fill_sections(cls, _SECTIONS)
