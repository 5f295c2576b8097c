# The arrays of a stored batch. They come from a file, so all their contents must be validated.

from libc.stdint cimport int64_t, uint8_t

from vwjson.core.json.shim cimport unlikely, utf8_is_valid

from vwjson.lazy import np


cdef struct StoredArray:
    const uint8_t* data  # NULL if the file has no such array.
    const uint8_t* validity  # A bitmap of the non-null items, or NULL if no item is null.
    int64_t count  # The number of items; for a bitmap, the number of bytes.


cdef struct ItemRange:
    int64_t start, stop


cdef StoredArray stored_get_array(dict arrays, str name, dtype, int64_t min_count) except *:
    """Return a view of `arrays[name]`, which must have `dtype` and at least `min_count` items.

    `arrays` keeps the view alive.
    """
    cdef StoredArray stored = StoredArray(NULL, NULL, 0)
    array = arrays[name]
    if array.dtype != dtype or array.ndim != 1 or len(array) < min_count:
        raise ValueError(
            f"{name} must be a 1-dimensional {np.dtype(dtype)} array of at least {min_count} "
            f"items, got {array.dtype} with shape {array.shape}"
        )
    array = np.require(array, requirements=["C", "A"])
    arrays[name] = array
    cdef const uint8_t[::1] view = array.view(np.uint8)
    stored.data = &view[0]
    stored.count = len(array)
    validity_name = f"{name}.valid"
    if validity_name in arrays:
        stored.validity = stored_get_array(
            arrays, validity_name, np.uint8, (min_count + 7) // 8
        ).data
    return stored


cdef int stored_raise_corruption(const char* message) except -1 nogil:
    with gil:
        raise ValueError(message.decode())


cdef inline int64_t stored_get_int64(const StoredArray* array, int64_t index) noexcept nogil:
    return (<const int64_t*>array.data)[index]


cdef inline bint stored_is_valid(const StoredArray* array, int64_t index) noexcept nogil:
    """Return whether the item at `index` is not null."""
    return array.validity == NULL or bitmap_get_bit(array.validity, index)


cdef inline int stored_get_item_range(
    const StoredArray* offsets,
    int64_t start_row,
    int64_t stop_row,
    int64_t item_count,
    ItemRange* items,
) except -1 nogil:
    """Set `items` to the items of the rows [start_row, stop_row), and check it for bounds."""
    items[0] = ItemRange(stored_get_int64(offsets, start_row), stored_get_int64(offsets, stop_row))
    if unlikely(not 0 <= items.start <= items.stop <= item_count):
        stored_raise_corruption("an offset is out of bounds for its column")
    return 0


cdef int stored_copy_offsets(
    Buffer* out, const StoredArray* offsets, ItemRange rows, int64_t item_count, ItemRange* items
) except -1 nogil:
    """Append the offsets of `rows`, and set `items` to the range that they span."""
    stored_get_item_range(offsets, rows.start, rows.stop, item_count, items)
    cdef const int64_t* source = <const int64_t*>offsets.data + rows.start
    cdef int64_t* target = <int64_t*>buffer_push(out, 8 * (rows.stop - rows.start))
    cdef int64_t shift = (target - 1)[0] - items.start
    cdef int64_t sign_bits = 0  # Becomes negative if any offset or any length is negative.
    cdef int64_t i
    for i in range(rows.stop - rows.start):
        sign_bits |= source[i + 1] | <int64_t>(<size_t>source[i + 1] - <size_t>source[i])
        target[i] = <size_t>source[i + 1] + shift
    if sign_bits < 0:
        stored_raise_corruption("offsets are not in ascending order")
    return 0


cdef int stored_copy_text(Buffer* out, const StoredArray* text, ItemRange items) except -1 nogil:
    if not utf8_is_valid(text.data + items.start, items.stop - items.start):
        stored_raise_corruption("a tag or metadata is not UTF-8")
    return buffer_append(out, text.data + items.start, items.stop - items.start)
