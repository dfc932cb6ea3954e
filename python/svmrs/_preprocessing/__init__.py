"""What ``preprocess=True`` does: from a table's columns to the features that a kernel sees."""

from svmrs._preprocessing._columns import Columns
from svmrs._preprocessing._preprocessor import Preprocessor, read_training_columns
from svmrs._preprocessing._unusable import UnusableColumnError

__all__ = ["Columns", "Preprocessor", "UnusableColumnError", "read_training_columns"]
