"""The report of `diagnose`. Below, f is the decision function and m the number of samples."""

from dataclasses import dataclass

from svmrs.diagnostics._figures import Certificate, Figures, NuProperty, RiskBound, Role
from svmrs.diagnostics._render import as_html, as_text

# Pickled reports look for all of these here.
__all__ = ["Certificate", "Diagnosis", "NuProperty", "RiskBound", "Role"]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Diagnosis(Figures):
    """The report of `diagnose` on a model and a data set. Print it, or show it in a notebook.

    A field is None where it does not apply or cannot be known, and `notes` says why. With more
    than two classes each pair has its own report in `pairs`, and this one has each sample's worst
    case, the narrowest margin and the summed objectives. Likewise, several outputs each have a
    report in `outputs`.

    Attributes
    ----------
    title : str
        The formulation and the kernel.
    purpose : {"classify", "regress", "detect_novelty"}
    is_training_set : bool
        Whether the data could have trained the model. Certificate, radius and bounds need it.
    samples : ndarray of shape (n,)
        The rows of X that the other arrays describe: all, or those of a pair's two classes.
    labels : ndarray of shape (n,)
        In classification, their classes.
    weight_norm : float
        |w| in feature space.
    margin : float
        1 / |w|; for one class, the boundary's distance from the origin.
    epsilon : float
        The tube's half-width.
    functional_margins, geometric_margins : ndarray of shape (n,)
        y f(x), and y f(x) / |w|: the signed distance from the boundary. For one class, y is 1.
    residuals : ndarray of shape (n,)
        In regression, y - f(x).
    slack : ndarray of shape (n,)
        max(0, 1 - y f(x)); in regression max(0, |y - f(x)| - epsilon); for one class max(0, -f(x)).
    roles : ndarray of shape (n,)
        Each sample's `Role`.
    outliers : ndarray of shape (at most 10,)
        The rows of X with the most slack, worst first: candidates for a wrong label.
    n_support : int
        The number of support vectors.
    error : float
        The share of the samples that are misclassified.
    certificate : Certificate
    nu_property : NuProperty
    leave_one_out_bound : float
        Support vectors / m, which is at least the share of the samples that are misclassified (in
        regression, outside the tube) when left out in turn, with the kernel's parameters fixed.
    false_alarm_rate : float
        For one class, the share of new normal samples that the model is expected to call outliers.
    radius : float
        The radius of the smallest ball around the training set in feature space.
    radius_margin_ratio : float
        (radius / margin)^2.
    margin_risk_bound, dimension_risk_bound : RiskBound
        For d = `radius_margin_ratio` + 1 and, with the linear kernel, for d = features + 1.
    advice : tuple of str
        What looks wrong, and what to change.
    notes : tuple of str
        Why fields are missing.
    pairs : mapping from (class, class) to Diagnosis
        Empty unless there are more than two classes, fitted one against one.
    outputs : mapping to Diagnosis
        By class for one-vs-rest, and by column of y for several labels or targets. A label that
        was always or never present has none.
    """

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)
