"""The parts of the estimators' docstrings that they share."""

from textwrap import dedent

_SECTIONS = {
    "classifier_parameters": """
        class_weight : dict, list of dicts or "balanced", default=None
            A factor on each class's sample weights. "balanced" gives the classes equal totals; with
            several labels or one-vs-rest, it does so for the two sides of each problem. With
            several labels, a dict's keys are 0 and 1, and a list has a dict for each label.
        multi_class : {"ovo", "ovr"}, default="ovo"
            With more than two classes: whether to train each pair of them (one-vs-one), or each
            class against all the others (one-vs-rest), as ``OneVsRestClassifier`` does.
        decision_function_shape : {"ovr", "ovo"}, default="ovr"
            With more than two classes: a score for each class, or a value for each pair.
        break_ties : bool, default=False
            Whether `predict` settles a tied vote by the "ovr" scores, not by the classes' order.
        """,
    "parameters": """
        kernel : str or callable, default="rbf"
            "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "intersection", "tanimoto" or
            "precomputed". "chi2" and "intersection" refuse negative values. A callable takes two
            collections of samples, of any kind, and returns their kernel matrix. It is evaluated
            once if that matrix fits in `cache_size`, and otherwise on blocks as they are needed.
        degree : int, default=3
            The degree of the polynomial kernel.
        gamma : {"scale", "auto"} or float, default="scale"
            The kernel's scale: "scale" is 1 / (n_features * X.var()), "auto" 1 / n_features.
            For "laplacian" and "chi2", "scale" is 1 / (n_features * X.std()).
        coef0 : float, default=0.0
            The constant in the polynomial and sigmoid kernels.
        preprocess : bool, default=False
            Whether the model standardises numeric columns, one-hot encodes text and categorical
            ones, and fills missing values. A regressor also standardises its targets, so C and
            epsilon are in their standard deviations, while predictions are in their own units.
        tol : float, default=1e-3
            The KKT gap at which training stops.
        shrinking : bool, default=True
            Whether to set aside samples that are unlikely to move. It changes only the time.
        cache_size : float, default=500
            The most memory for cached kernel values, in MB. It is taken only as it is used.
        probability : bool, default=False
            Whether to calibrate the model's uncertainty as well.
        random_state : int, RandomState or None, default=None
            Seeds the folds of `probability`. The model itself is never random.
        max_iter : int, default=-1
            The most SMO steps for each decision function, or -1 for no limit.
        max_time : float, default=None
            Seconds after which `fit` returns its best model so far, with a ConvergenceWarning.
        warm_start : bool, default=False
            Whether `fit` starts from the last solution: to resume it, after a change of
            parameters, or with rows appended. It changes the time, not the optimum.
        n_jobs : int, default=None
            Threads. None and -1 mean every core that the process may use, up to
            ``OMP_NUM_THREADS``. The model is bit-identical for any number.
        verbose : bool, default=False
            Whether to show a progress bar.
        """,
    "classifier_attributes": """
        classes_ : ndarray of shape (n_classes,)
            The labels, sorted; with several labels, the numbers of the columns of y.
        class_weight_ : ndarray of shape (n_classes,) or (n_classes, 2)
            Each class's factor. With several labels, or "balanced" one-vs-rest, each has one for
            the samples without it and one for those with it.
        estimators_ : list of estimators
            With several labels or one-vs-rest, each one's own classifier between 0 and 1.
        probA_, probB_ : ndarray of shape (n_pairs,) or (n_classes,)
            The parameters of Platt's sigmoids; empty without `probability`.
        """,
    "regressor_attributes": """
        estimators_ : list of estimators
            With several targets, each one's own regressor.
        noise_scale_ : float, or ndarray of shape (n_outputs,)
            With `probability`: the scale s of the density exp(-|z| / s) / 2s that fits held-out
            residuals z, as in LIBSVM.
        """,
    "attributes": """
        support_ : ndarray of shape (n_SV,)
            The support vectors' indices in the training set, grouped by class.
        support_vectors_ : ndarray or CSR of shape (n_SV, n_features)
            Their features; empty with a precomputed or callable kernel.
        n_support_ : ndarray of shape (n_classes,) or (1,)
            Their number in each class.
        dual_coef_ : ndarray or CSR of shape (n_classes - 1, n_SV) or (1, n_SV)
            Their signed coefficients, laid out as in scikit-learn. With several outputs or
            one-vs-rest, this, `intercept_` and `coef_` have a row for each output or class.
        intercept_ : ndarray of shape (n_pairs,) or (1,)
            The constant of each decision function.
        coef_ : ndarray or CSR of shape (n_pairs, n_features) or (1, n_features)
            With the linear kernel, the features' weights.
        kkt_gap_ : float
            The largest violation of the optimality conditions, in float64, over all the problems.
        objective_ : float
            The dual objective as LIBSVM prints it, summed over the problems.
        n_iter_ : int, or ndarray of shape (n_pairs,) for a classifier
            SMO steps, with those that found the start.
        fit_status_ : int
            0 if the fit converged, otherwise 1.
        preprocessor_ : Preprocessor
            With `preprocess`, what turns a table into the features of `support_vectors_` and
            `coef_`. It has ``transform`` and ``get_feature_names_out``.
        n_features_in_, feature_names_in_, shape_fit_
            The width, the column names and the shape of the training set.
        """,
}


def with_shared_docs[T](cls: type[T]) -> type[T]:
    """Fills in each ``{section}`` of a class's docstring."""
    return fill_sections(cls, _SECTIONS)


def fill_sections[T](cls: type[T], sections: dict[str, str]) -> type[T]:
    texts = {name: dedent(text).strip() for name, text in sections.items()}
    cls.__doc__ = (cls.__doc__ or "").format_map(texts)
    return cls
