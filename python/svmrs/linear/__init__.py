"""Linear SVMs with LIBLINEAR's objectives, whose models hold only weights."""

from typing import TYPE_CHECKING

from svmrs._lazy import on_first_use

__all__ = ["LinearSVC", "LinearSVCCV", "LinearSVR", "LinearSVRCV", "l1_min_c"]

if TYPE_CHECKING:
    from svmrs.linear._classifier import LinearSVC, l1_min_c
    from svmrs.linear._regressor import LinearSVR
    from svmrs.linear._search import LinearSVCCV, LinearSVRCV
else:
    # The commands use `_path`, and must not load scikit-learn.
    __getattr__ = on_first_use(
        __name__,
        LinearSVC="_classifier",
        l1_min_c="_classifier",
        LinearSVR="_regressor",
        LinearSVCCV="_search",
        LinearSVRCV="_search",
    )
