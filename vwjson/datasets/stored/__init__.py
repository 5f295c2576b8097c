"""Batches that were hashed before: Arrow, Parquet and npz files, and a `Batch` in memory."""
