"""Model selection: exact leave-one-out, and estimators that choose their own parameters."""

from svmrs.selection._estimators import SVCCV, SVRCV
from svmrs.selection._leave_one_out import LeaveOneOutResult, leave_one_out

__all__ = ["SVCCV", "SVRCV", "LeaveOneOutResult", "leave_one_out"]
