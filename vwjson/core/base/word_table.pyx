# A hash table that maps each word of a fixed list to its index in that list.

cimport cython
from cpython.unicode cimport PyUnicode_AsEncodedString
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp, memset


cdef struct WordSlot:
    uint64_t prefix  # The first eight bytes, which hold most words entirely.
    uint32_t size
    uint32_t number  # The word's index plus one; 0 in an empty slot.


cdef struct WordIndex:
    # An open-addressed table, at most half full.
    WordSlot* slots
    size_t mask
    const ByteSpan* texts  # The words, by index.
    size_t count
    uint32_t unknown_number  # The `number` of any unlisted word, or 0 if that is an error.


cdef uint64_t[9] PREFIX_MASKS = [int.from_bytes(b"\xff" * size, "little") for size in range(9)]


cdef inline uint64_t span_load_prefix(ByteSpan text) noexcept nogil:
    """Return the first eight bytes of `text`, zero-padded. Always reads eight bytes."""
    return memory_load_u64(text.data) & PREFIX_MASKS[min(text.size, <size_t>8)]


cdef inline WordSlot* word_table_find_slot(const WordIndex* words, ByteSpan text) noexcept nogil:
    """Return the slot of `text`, or the empty slot for it. Reads eight bytes past `text`."""
    cdef uint64_t prefix = span_load_prefix(text)
    cdef uint64_t state = prefix
    cdef size_t offset = 8
    cdef WordSlot* slot
    while offset < text.size:
        state = (state ^ state >> 29) * 0x9e3779b97f4a7c15ULL
        state += span_load_prefix(span_skip(text, offset))
        offset += 8
    cdef size_t slot_index = (state ^ state >> 29) * 0x9e3779b97f4a7c15ULL >> 32
    while True:
        slot = &words.slots[slot_index & words.mask]
        if not slot.number or slot.prefix == prefix and slot.size == text.size and (
            text.size <= 8 or memcmp(words.texts[slot.number - 1].data, text.data, text.size) == 0
        ):
            return slot
        slot_index += 1


cdef ByteSpan span_encode_padded(str text, list keep_alive) except *:
    """Encode `text` as UTF-8 followed by PADDING_BYTES. `keep_alive` owns the result."""
    cdef bytes padded = text.encode(errors="surrogatepass") + bytes(PADDING_BYTES)
    keep_alive.append(padded)
    return ByteSpan(padded, len(padded) - PADDING_BYTES)


@cython.final
cdef class WordTable:
    """Maps each of `words` to its index, and any other word to `unknown_index`.

    A duplicate word maps to its last index.
    """

    cdef WordIndex words
    cdef Buffer slots, texts
    cdef Buffer characters  # The memory that `texts` points into.

    def __cinit__(self, words, unknown_index=None):
        cdef size_t word_count = len(words)
        cdef size_t slot_count = 8
        cdef uint32_t i
        while slot_count < 3 * word_count:
            slot_count *= 2
        cdef WordSlot* slots = <WordSlot*>buffer_push(&self.slots, slot_count * sizeof(WordSlot))
        cdef ByteSpan* texts = <ByteSpan*>buffer_push(&self.texts, word_count * sizeof(ByteSpan))
        memset(slots, 0, slot_count * sizeof(WordSlot))
        self.words = WordIndex(
            slots=slots, mask=slot_count - 1, texts=texts, count=word_count, unknown_number=0
        )
        if unknown_index is not None:
            self.words.unknown_number = unknown_index + 1
        cdef bytes encoded
        for i in range(word_count):
            encoded = PyUnicode_AsEncodedString(words[i], "utf-8", "surrogatepass")
            texts[i].size = len(encoded)
            buffer_append(&self.characters, <const char*>encoded, len(encoded))
            buffer_append_byte(&self.characters, 0)
        cdef size_t offset = 0
        for i in range(word_count):
            texts[i].data = self.characters.data + offset
            offset += texts[i].size + 1
            word_table_find_slot(&self.words, texts[i])[0] = WordSlot(
                prefix=span_load_prefix(texts[i]), size=texts[i].size, number=i + 1
            )

    def __reduce__(self):
        unknown_index = self.words.unknown_number - 1 if self.words.unknown_number else None
        cdef ByteSpan text
        words = [
            text.data[:text.size].decode(errors="surrogatepass")
            for text in self.words.texts[:self.words.count]
        ]
        return WordTable, (words, unknown_index)

    def __dealloc__(self):
        buffer_free(&self.slots)
        buffer_free(&self.texts)
        buffer_free(&self.characters)
