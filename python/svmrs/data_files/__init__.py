"""Data files in the svmlight format that LIBSVM reads."""

from svmrs.data_files._arrays import read_svmlight, write_svmlight

__all__ = ["read_svmlight", "write_svmlight"]
