"""Plain records: JSON objects, dicts, data frames, Arrow tables and Parquet files."""
