"""What margin theory says of a fitted model. Importing this needs only NumPy."""

from svmrs.diagnostics._estimator import diagnose
from svmrs.diagnostics._model import diagnose_model
from svmrs.diagnostics._report import Certificate, Diagnosis, NuProperty, RiskBound, Role

__all__ = [
    "Certificate",
    "Diagnosis",
    "NuProperty",
    "RiskBound",
    "Role",
    "diagnose",
    "diagnose_model",
]
