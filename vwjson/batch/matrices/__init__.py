"""Convert a batch to sparse matrices, dense matrices and tensors."""
