"""Model selection: exact leave-one-out, and estimators that choose their own parameters."""

from typing import TYPE_CHECKING

from svmrs._lazy import on_first_use

__all__ = [
    "SVCCV",
    "SVRCV",
    "GridEdgeWarning",
    "LeaveOneOutResult",
    "OneClassSVMCV",
    "leave_one_out",
]

if TYPE_CHECKING:
    from svmrs.selection._axes import GridEdgeWarning
    from svmrs.selection._estimators import SVCCV, SVRCV
    from svmrs.selection._leave_one_out import LeaveOneOutResult, leave_one_out
    from svmrs.selection._novelty import OneClassSVMCV
else:
    # The commands use `_grid`, and must not load scikit-learn.
    __getattr__ = on_first_use(
        __name__,
        SVCCV="_estimators",
        SVRCV="_estimators",
        OneClassSVMCV="_novelty",
        GridEdgeWarning="_axes",
        LeaveOneOutResult="_leave_one_out",
        leave_one_out="_leave_one_out",
    )
