"""CSV, TSV and Parquet files, for the commands. All but `_dialect` need pyarrow."""
