# VW's name hash: for one name, and for a queue of names, 16 at a time.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy

from vwjson.core.json.shim cimport (
    CHAINED_NAME,
    KEY_NAME,
    PAIR_GAP,
    PAIR_NAME,
    POSITION_NAME,
    WORD_NAME,
    NameQueue,
    bits_find_lowest,
    hash_lanes,
    lanes_supported,
    unlikely,
    uses_avx512,
)

cdef bint HAS_AVX512 = uses_avx512()

# The number of names that one SIMD register hashes on this CPU.
if HAS_AVX512:
    HASH_LANES = 16
elif lanes_supported():
    HASH_LANES = 8
else:
    HASH_LANES = 1


cdef inline uint32_t _rotate_left(uint32_t value, int shift) noexcept nogil:
    return value << shift | value >> (32 - shift)


cdef inline uint32_t _scramble_word(uint32_t word) noexcept nogil:
    return _rotate_left(word * 0xcc9e2d51U, 15) * 0x1b873593U


cdef inline uint32_t hash_compute_murmur3(ByteSpan name, uint32_t seed) noexcept nogil:
    """Compute MurmurHash3_x86_32. Reads up to 4 bytes past the end of `name`."""
    cdef uint32_t hash = seed
    cdef size_t i
    cdef size_t word_count = name.size // 4
    for i in range(word_count):
        hash ^= _scramble_word(memory_load_u32(name.data + 4 * i))
        hash = _rotate_left(hash, 13) * 5 + 0xe6546b64U
    cdef uint32_t tail_mask = (1U << 8 * (name.size & 3)) - 1
    hash ^= _scramble_word(memory_load_u32(name.data + 4 * word_count) & tail_mask)
    hash ^= <uint32_t>name.size
    hash = (hash ^ hash >> 16) * 0x85ebca6bU
    hash = (hash ^ hash >> 13) * 0xc2b2ae35U
    return hash ^ hash >> 16


cdef uint32_t hash_compute_name(
    ByteSpan name, uint32_t seed, bint uses_strings_mode
) noexcept nogil:
    """Return VW's unmasked hash of `name`.

    With `uses_strings_mode` (`--hash strings`, VW's default), the name is trimmed, and a
    name of digits hashes to its numeric value plus `seed`.
    """
    cdef uint32_t number = 0
    cdef size_t i
    cdef const uint8_t* nul = <const uint8_t*>memchr(name.data, 0, name.size)
    if nul:  # VW stores names as C strings.
        name.size = nul - name.data
    if not uses_strings_mode:
        return hash_compute_murmur3(name, seed)
    while name.size and name.data[0] <= 32:
        name = span_skip(name, 1)
    while name.size and name.data[name.size - 1] <= 32:
        name.size -= 1
    for i in range(name.size):
        if not byte_is_digit(name.data[i]):
            return hash_compute_murmur3(name, seed)
        number = number * 10 + (name.data[i] - c'0')
    return number + seed


cdef inline uint8_t _min_byte(uint8_t a, uint8_t b) noexcept nogil:
    return a if a < b else b


cdef inline void hash_escape_value(uint8_t* out, ByteSpan text) noexcept nogil:
    """Copy `text` with `_` for each delimiter of VW's text format, as VW does in strings.

    The size is rounded up to a multiple of 16 bytes so that compilers vectorize the loop.
    They do not vectorize it if the bytes are compared with `==`.
    """
    cdef uint8_t[16] chunk
    cdef size_t i, offset
    cdef uint8_t byte
    for offset in range(0, text.size, 16):
        memcpy(chunk, text.data + offset, 16)
        for i in range(16):
            byte = chunk[i]
            chunk[i] = byte if _min_byte(
                _min_byte(byte ^ c' ', byte ^ c'\t'), _min_byte(byte ^ c':', byte ^ c'|')
            ) else c'_'
        memcpy(out + offset, chunk, 16)


def hash_text(bytes name, uint32_t seed, bint uses_strings_mode):
    """Return VW's unmasked hash of `name`, under `--hash strings` or `--hash all`."""
    padded = name + bytes(4)
    return hash_compute_name(ByteSpan(padded, len(name)), seed, uses_strings_mode)


cdef struct CachedNamespace:
    uint64_t low, high  # The name's bytes. The last byte of `high` is its size plus 1.
    uint32_t hash


cdef enum:
    MAX_RECORDED_NAMESPACES = 256
    MAX_RECORDED_NAME_BYTES = 64


cdef struct RecordedNamespace:
    # A batch stores only the hashes of namespaces. These records supply names for messages.
    uint32_t hash
    uint32_t size
    uint8_t[MAX_RECORDED_NAME_BYTES] text


cdef struct Hasher:
    NameQueue queue
    uint32_t seed
    uint32_t mask
    bint uses_strings_mode  # `--hash strings`, as opposed to `--hash all`
    bint chains_values  # `--chain_hash`: a key's hash is the seed for its string value.
    bint uses_simd
    Buffer name_buffer  # A key followed by its escaped value.
    CachedNamespace[256] namespace_cache
    RecordedNamespace[MAX_RECORDED_NAMESPACES] recorded_namespaces
    size_t recorded_count
    uint32_t[256] recent_hashes  # Indexed by the low byte; a hit avoids the linear search.


cdef inline ByteSpan hash_get_queued_key(const NameQueue* queue, size_t slot) noexcept nogil:
    # For a POSITION_NAME, `key_sizes` holds the position, and the key is empty.
    return ByteSpan(
        queue.texts[slot], queue.key_sizes[slot] * (queue.kinds[slot] != POSITION_NAME)
    )


cdef inline ByteSpan hash_get_queued_value(const NameQueue* queue, size_t slot) noexcept nogil:
    cdef size_t offset = (
        queue.key_sizes[slot] + PAIR_GAP if queue.kinds[slot] == PAIR_NAME else 0
    )
    if queue.kinds[slot] == CHAINED_NAME:
        offset = queue.value_starts[slot]
    return ByteSpan(queue.texts[slot] + offset, queue.value_sizes[slot])


cdef int _hash_queue_slot(Hasher* hasher, size_t slot) except -1 nogil:
    """Hash one queued name with the scalar code."""
    cdef NameQueue* queue = &hasher.queue
    cdef ByteSpan name = hash_get_queued_key(queue, slot)
    cdef ByteSpan value = hash_get_queued_value(queue, slot)
    if queue.kinds[slot] == POSITION_NAME:
        return 0
    if value.size:
        buffer_reserve(&hasher.name_buffer, name.size + value.size)
        span_copy_padded(hasher.name_buffer.data, name)
        hash_escape_value(hasher.name_buffer.data + name.size, value)
        name = ByteSpan(hasher.name_buffer.data, name.size + value.size)
    queue.hashes[slot] = hash_compute_name(name, queue.hashes[slot], hasher.uses_strings_mode)
    return 0


cdef int _hash_queue_slots(Hasher* hasher) except -1 nogil:
    """Hash all queued names with the SIMD kernel, and those that it skips with scalar code."""
    cdef NameQueue* queue = &hasher.queue
    cdef size_t first_slot
    cdef int unhashed_mask
    for first_slot in range(0, queue.count, 16):
        if hasher.uses_simd:
            unhashed_mask = hash_lanes(queue, first_slot, hasher.uses_strings_mode, HAS_AVX512)
        else:
            unhashed_mask = 0xffff
        while unlikely(unhashed_mask):
            _hash_queue_slot(hasher, first_slot + bits_find_lowest(unhashed_mask))
            unhashed_mask &= unhashed_mask - 1
    return 0


cdef int _hash_chained_names(Hasher* hasher) except -1 nogil:
    """Hash in two passes: the keys, then each chained value with its key's hash as the seed."""
    cdef NameQueue* queue = &hasher.queue
    cdef uint8_t[256] kinds
    cdef uint32_t[256] value_sizes
    cdef size_t slot
    cdef size_t count = queue.count
    cdef uint8_t other_chained_kind = PAIR_NAME if hasher.chains_values else CHAINED_NAME
    cdef uint8_t is_chained
    cdef uint8_t has_chained_name = 0
    cdef bint is_pair
    for slot in range(count):
        kinds[slot] = queue.kinds[slot]
        value_sizes[slot] = queue.value_sizes[slot]
        is_chained = (kinds[slot] == CHAINED_NAME) | (kinds[slot] == other_chained_kind)
        has_chained_name |= is_chained
        queue.kinds[slot] = KEY_NAME if is_chained else kinds[slot]
        queue.value_sizes[slot] = 0 if is_chained else value_sizes[slot]
    _hash_queue_slots(hasher)
    if not has_chained_name:
        return 0
    for slot in range(count):
        if kinds[slot] == CHAINED_NAME:  # The value is not escaped, so it is hashed as a key.
            queue.texts[slot] += queue.value_starts[slot]
            queue.key_sizes[slot] = value_sizes[slot]
            continue
        is_pair = kinds[slot] == other_chained_kind
        queue.texts[slot] += queue.key_sizes[slot] + PAIR_GAP if is_pair else 0
        queue.kinds[slot] = WORD_NAME if is_pair else POSITION_NAME
        queue.key_sizes[slot] = 0
        queue.value_sizes[slot] = value_sizes[slot]
    return _hash_queue_slots(hasher)


cdef inline int hash_process_queue(Hasher* hasher) except -1 nogil:
    """Replace each seed in the queue with the unmasked index. Invalidates the queued names."""
    cdef NameQueue* queue = &hasher.queue
    cdef size_t slot
    for slot in range(16):  # Pad the last group of 16 with entries that need no hashing.
        queue.kinds[queue.count + slot] = POSITION_NAME
        queue.texts[queue.count + slot] = queue.texts[0]
    if hasher.chains_values or queue.has_chained:
        return _hash_chained_names(hasher)
    return _hash_queue_slots(hasher)


cdef uint32_t _hash_and_record_namespace(Hasher* hasher, ByteSpan name) noexcept nogil:
    """Return the hash of `name`, and add it to `recorded_namespaces` if it is new."""
    cdef uint32_t hash = hash_compute_name(name, hasher.seed, hasher.uses_strings_mode)
    cdef size_t i
    if hasher.recorded_count == MAX_RECORDED_NAMESPACES:
        return hash
    if hasher.recent_hashes[hash & 255] == hash and hash != 0:
        return hash
    hasher.recent_hashes[hash & 255] = hash
    for i in range(hasher.recorded_count):
        if hasher.recorded_namespaces[i].hash == hash:
            return hash
    cdef RecordedNamespace* record = &hasher.recorded_namespaces[hasher.recorded_count]
    record.hash = hash
    record.size = min(name.size, <size_t>MAX_RECORDED_NAME_BYTES)
    memcpy(record.text, name.data, record.size)
    hasher.recorded_count += 1
    return hash


cdef inline uint32_t hash_compute_namespace(Hasher* hasher, ByteSpan name) noexcept nogil:
    """Return a namespace's hash. It is cached, because the same few names recur.

    It cannot be queued like a feature's name, because it is the seed for its features.
    """
    if unlikely(name.size > 15):
        return _hash_and_record_namespace(hasher, name)
    cdef uint64_t low = memory_load_prefix(name.data, name.size)
    cdef uint64_t high = <uint64_t>(name.size + 1) << 56
    if name.size > 8:
        high |= memory_load_prefix(name.data + 8, name.size - 8)
    cdef size_t cache_index = (low + high) * 0x9e3779b97f4a7c15ULL >> 56
    cdef CachedNamespace* entry = &hasher.namespace_cache[cache_index]
    if unlikely(entry.low != low or entry.high != high):
        entry[0] = CachedNamespace(low, high, _hash_and_record_namespace(hasher, name))
    return entry.hash
