"""Convert a batch to PyTorch tensors."""

from typing import TYPE_CHECKING, NamedTuple

from vwjson.batch.data import BatchData
from vwjson.batch.matrices import fields, sparse
from vwjson.errors import import_extra, public

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "torch")


@public
class Bags(NamedTuple):
    """The arguments of `torch.nn.EmbeddingBag(2**bits, width, mode="sum")`, in their order.

    >>> vwjson.parse('{"ns": {"a": 2.5}}').to_torch().per_sample_weights
    tensor([2.5000])
    """

    input: torch.Tensor
    offsets: torch.Tensor
    per_sample_weights: torch.Tensor


def to_torch(batch: BatchData, options: sparse.MatrixOptions) -> Bags:
    if options.namespaces is None:
        matrix = sparse.build_sparse_matrix(batch, options, sums_duplicates=False)
    else:
        matrix = fields.build_bags(batch, options)
    offsets, indices = matrix.to_signed_arrays(max_value=(1 << batch.hashing.bits) - 1)
    return Bags(
        input=torch.from_numpy(indices),
        offsets=torch.from_numpy(offsets[:-1]),
        per_sample_weights=torch.from_numpy(matrix.values),
    )
