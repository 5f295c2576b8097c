# A bounded pool of the buffers of deallocated stores, which later stores reuse.
#
# Fresh memory costs a page fault for every 4 KiB, which is a tenth of the time of a read. The GIL
# protects the pool.

from libc.string cimport memset

cdef enum:
    POOL_CAPACITY = 2
    MAX_POOLED_STORE_BYTES = 32 << 20

cdef ColumnStore[POOL_CAPACITY] pooled_stores
cdef int pooled_store_count = 0


cdef void store_release_to_pool(ColumnStore* store) noexcept:
    """Move the buffers of `store` to the pool, unless it is full or they are too large."""
    global pooled_store_count
    cdef int column
    if pooled_store_count < POOL_CAPACITY and store_get_capacity(store) <= MAX_POOLED_STORE_BYTES:
        for column in range(COLUMN_COUNT):
            store.columns[column].size = 0
        pooled_stores[pooled_store_count].columns = store.columns
        pooled_store_count += 1
        memset(store, 0, sizeof(ColumnStore))


cdef void store_acquire_from_pool(ColumnStore* store) noexcept:
    """Give pooled buffers, if there are any, to a `store` that has none."""
    global pooled_store_count
    if pooled_store_count:
        pooled_store_count -= 1
        store.columns = pooled_stores[pooled_store_count].columns
