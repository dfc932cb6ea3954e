"""The parts of the estimators' docstrings that they share."""

from textwrap import dedent

_SECTIONS = {
    "classifier_parameters": """
        class_weight : dict, list of dicts or "balanced", default=None
            Multiplies the sample weights of each class. "balanced" gives every class the same total
            weight; with multilabel y or one-vs-rest, it balances each binary problem. With
            multilabel y, pass a dict with the keys 0 and 1, or a list of one such dict per label.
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
            The coefficients and the intercepts then apply to the standardised features and targets.
        tol : float, default=1e-3
            The stopping tolerance, as in scikit-learn. Training ends when the KKT gap, which is the
            largest violation of the optimality conditions, is below it.
        shrinking : bool, default=True
            Whether to set aside samples that are unlikely to move. It changes only the time.
        cache_size : float, default=500
            The most memory for cached kernel values, in MB. It is taken only as it is used.
        probability : bool, default=False
            Whether to enable `predict_proba` or, for a regressor, to estimate `noise_scale_`.
            Classifiers and regressors need a five-fold cross-validation for it, so `fit` is slower.
        random_state : int, RandomState or None, default=None
            The seed for the cross-validation of ``probability=True``. Nothing else is random.
        max_iter : int, default=-1
            The limit on the solver's iterations for each decision function, or -1 for no limit.
        max_time : float, default=None
            Seconds after which `fit` returns its best model so far, with a ConvergenceWarning.
        warm_start : bool, default=False
            Whether `fit` starts from the last solution: to resume it, after a change of
            parameters, or with rows appended. It changes the time, not the optimum.
        n_jobs : int, default=None
            The number of threads. None and -1 mean every core that the process may use, up to
            ``OMP_NUM_THREADS``. The model is exactly the same for any number.
        verbose : bool, default=False
            Whether to show a progress bar.
        """,
    "classifier_attributes": """
        classes_ : ndarray of shape (n_classes,)
            The labels, sorted; with several labels, the numbers of the columns of y.
        class_weight_ : ndarray of shape (n_classes,) or (n_classes, 2)
            The multiplier of each class's sample weights. With multilabel y, or "balanced"
            one-vs-rest, each row has two: for the negative samples and for the positive ones.
        estimators_ : list of estimators
            With multilabel y or one-vs-rest, the binary classifier for each label or class.
        probA_, probB_ : ndarray of shape (n_pairs,) or (n_classes,)
            The parameters of Platt's sigmoids; empty without `probability`.
        """,
    "regressor_attributes": """
        estimators_ : list of estimators
            With several targets, the regressor for each of them.
        noise_scale_ : float, or ndarray of shape (n_outputs,)
            With `probability`: the scale s of the density exp(-|z| / s) / 2s that fits held-out
            residuals z, as in LIBSVM.
        """,
    "attributes": """
        support_ : ndarray of shape (n_SV,)
            The support vectors' indices in the training set, grouped by class.
        support_vectors_ : ndarray or CSR of shape (n_SV, n_features)
            The support vectors; empty with a precomputed or callable kernel.
        n_support_ : ndarray of shape (n_classes,) or (1,)
            The number of support vectors in each class.
        dual_coef_ : ndarray or CSR of shape (n_classes - 1, n_SV) or (1, n_SV)
            The support vectors' coefficients, laid out as in scikit-learn. With several outputs or
            one-vs-rest, `dual_coef_`, `intercept_` and `coef_` have a row for each output or class.
        intercept_ : ndarray of shape (n_pairs,) or (1,)
            The constant of each decision function.
        coef_ : ndarray or CSR of shape (n_pairs, n_features) or (1, n_features)
            With the linear kernel, the features' weights.
        kkt_gap_ : float
            The largest violation of the optimality conditions, in float64, over all the problems.
        objective_ : float
            The dual objective as LIBSVM prints it, summed over the problems.
        n_iter_ : int, or ndarray of shape (n_pairs,) for a classifier
            The number of the solver's iterations, including those spent on finding a starting
            point.
        fit_status_ : int
            0 if the fit converged, otherwise 1.
        preprocessor_ : Preprocessor
            With ``preprocess=True``, the transformer from a table to the features that
            `support_vectors_` and `coef_` refer to. It has ``transform`` and
            ``get_feature_names_out``.
        n_features_in_, feature_names_in_, shape_fit_
            The number of columns, the column names and the shape of the training set.
        """,
}

_SAMPLES = """
    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The samples."""
_KERNEL_SAMPLES = f"""{_SAMPLES} With ``kernel="precomputed"``, the kernel values between them
        and the training samples, of shape (n_samples, n_training_samples)."""
_METHOD_SECTIONS = {
    "linear_samples": _SAMPLES,
    "samples": _KERNEL_SAMPLES,
    "fit_metadata": """
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for training, and for scoring if the scorer takes them.
        groups : array-like of shape (n_samples,), default=None
            For a splitter that keeps groups together, such as ``GroupKFold``.
        **params : dict
            With metadata routing enabled, whatever else the splitter or the scorer requests.
        """,
    "score_metadata": """
        sample_weight : array-like of shape (n_samples,), default=None
            The samples' weights in the score, if the scorer takes them.
        **params : dict
            With metadata routing enabled, whatever else the scorer requests.
        """,
    "score_parameters": f"""{_KERNEL_SAMPLES}
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true labels or targets.
    sample_weight : array-like of shape (n_samples,), default=None
        The samples' weights in the score.
    """,
}


def with_method_docs[F](method: F) -> F:
    """Fills in each ``{section}`` of a method's docstring."""
    return fill_sections(method, _METHOD_SECTIONS)


def with_shared_docs[T](cls: type[T]) -> type[T]:
    """Fills in each ``{section}`` of a class's docstring."""
    return fill_sections(cls, _SECTIONS)


def fill_sections[T](subject: T, sections: dict[str, str]) -> T:
    texts = {name: dedent(text).strip() for name, text in sections.items()}
    subject.__doc__ = (subject.__doc__ or "").format_map(texts)
    return subject
