# The weights of a linear model, and their dot products with the entries of a row.

cimport cython
from libc.stdint cimport uint32_t

from vwjson.lazy import np


@cython.final
cdef class Weights:
    """The nonzero `values` at the sorted `indices` of a table of `2**bits` weights.

    As in VW, each feature has `stride` adjacent slots, of which the first `output_count` are used.
    """

    cdef const uint32_t[::1] indices
    cdef const float[::1] values
    cdef const float[::1] dense_values  # all `2**bits` weights, unless that wastes too much memory
    cdef bint has_dense_values
    cdef uint32_t slot_mask, stride
    cdef readonly int output_count

    def __cinit__(self, indices, values, int bits, uint32_t stride, int output_count):
        if len(indices) != len(values):
            raise ValueError(
                f"indices and values must have equal lengths, got {len(indices)} and {len(values)}"
            )
        if not 1 <= bits <= 32:
            raise ValueError(f"bits must be in [1, 32], got {bits}")
        if not 0 < output_count <= stride:
            raise ValueError(f"output_count must be in [1, stride={stride}], got {output_count}")
        self.indices = indices
        self.values = values
        self.output_count = output_count
        self.slot_mask = (1ULL << bits) - 1
        self.stride = stride
        self.has_dense_values = self.slot_mask < max(1 << 24, 32 * len(indices))
        if self.has_dense_values:
            dense_values = np.zeros(self.slot_mask + 1ULL, np.float32)
            dense_values[indices] = values
            self.dense_values = dense_values

    cdef float find_weight(self, uint32_t slot) noexcept nogil:
        """Return the weight in `slot` by binary search, or 0 if it has none."""
        cdef Py_ssize_t low = 0
        cdef Py_ssize_t high = self.indices.shape[0]
        cdef Py_ssize_t middle
        while low < high:
            middle = (low + high) // 2
            if self.indices[middle] == slot:
                return self.values[middle]
            if self.indices[middle] < slot:
                low = middle + 1
            else:
                high = middle
        return 0

    cdef void add_products(self, const SparseEntries* entries, double* sums) noexcept nogil:
        """Add the dot product of `entries` with each output's weights to `sums[output]`."""
        cdef const uint32_t* indices = <const uint32_t*>entries.indices.data
        cdef const float* values = <const float*>entries.values.data
        cdef size_t count = matrix_count_entries(entries)
        cdef size_t unrolled_count = 0
        cdef uint32_t mask = self.slot_mask
        cdef uint32_t stride = self.stride
        cdef const float* dense = &self.dense_values[0] if self.has_dense_values else NULL
        # Four accumulators, so that an addition has no data dependency on the previous one.
        cdef double[4] partial_sums = [0, 0, 0, 0]
        cdef uint32_t slot
        cdef size_t i
        cdef int k, output
        if dense != NULL and self.output_count == 1:
            unrolled_count = count - count % 4
            for i in range(0, unrolled_count, 4):
                for k in range(4):
                    partial_sums[k] += values[i + k] * dense[indices[i + k] * stride & mask]
            sums[0] += partial_sums[0] + partial_sums[1] + partial_sums[2] + partial_sums[3]
        for i in range(unrolled_count, count):
            for output in range(self.output_count):
                slot = (indices[i] * stride + output) & mask
                sums[output] += values[i] * (
                    dense[slot] if dense != NULL else self.find_weight(slot)
                )
