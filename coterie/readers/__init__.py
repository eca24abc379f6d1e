"""Readers of delimited text, JSON, Parquet and workbooks."""
