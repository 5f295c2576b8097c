from libc.stdint cimport uint8_t, uint32_t, uint64_t


cdef extern from "json/shim.h" namespace "vwjson" nogil:
    ctypedef struct Dom:
        pass

    ctypedef struct Tape:
        const uint64_t* words
        const uint8_t* strings
        const uint32_t* tokens
        size_t token_count

    ctypedef enum ParseStatus:
        PARSE_OK
        PARSE_BAD_SYNTAX
        PARSE_BAD_NUMBER
        PARSE_BAD_STRING
        PARSE_TOO_DEEP
        PARSE_NO_MEMORY

    int number_override_count, string_override_count

    Dom* dom_new()
    void dom_free(Dom* dom)
    ParseStatus dom_parse(Dom* dom, const uint8_t* text, size_t size, size_t max_depth, Tape* tape)
    bint dom_build_index(Dom* dom, const uint8_t* text, size_t size, size_t max_depth)
    size_t dom_get_token_count(const Dom* dom)
    bint dom_parse_next(Dom* dom, size_t start, size_t end, Tape* tape)
    bint uses_avx512()
    size_t json_minify(const uint8_t* text, size_t size, uint8_t* out)
    bint utf8_is_valid(const uint8_t* text, size_t size)
    double json_parse_double(const uint8_t* start, const uint8_t* end)
    size_t json_format_double(double value, uint8_t* out)
    void memory_advise_huge_pages(void* data, size_t size)

    const int UNWOUND
    void unwind_prepare_thread()
    void unwind_throw()
    int unwind_try_call(int (*function)(void*) except -1 nogil, void* state) except -1


cdef extern from "base/bits.h" namespace "vwjson" nogil:
    int bits_find_lowest(uint64_t bits)
    uint64_t bits_match_byte(const uint8_t* text, uint8_t byte)
    uint32_t bits_match_name_delimiters(const uint8_t* text)
    uint32_t bits_match_path_separators(const uint8_t* text)
    uint32_t bits_match_escaped(const uint8_t* text)
    uint32_t bits_match_non_digits(const uint8_t* text)
    uint64_t bits_match_control_or_non_ascii(const uint8_t* text)


cdef extern from "walk/lanes.h" namespace "vwjson" nogil:
    ctypedef enum NameKind:
        KEY_NAME
        PAIR_NAME
        WORD_NAME
        POSITION_NAME
        CHAINED_NAME

    const size_t QUEUE_SLOTS
    const size_t PAIR_GAP

    ctypedef struct NameQueue:
        const uint8_t** texts
        uint32_t* key_sizes
        uint32_t* value_sizes
        uint32_t* value_starts
        uint32_t* hashes
        float* values
        uint8_t* kinds
        size_t count
        uint32_t min_magnitude_bits
        bint has_chained

    bint lanes_supported()
    int hash_lanes(NameQueue* queue, size_t first, bint trims, bint has_avx512)


cdef extern from * nogil:
    # Cython's own macros. They keep the common path of a hot loop free of taken branches.
    bint likely(bint condition)
    bint unlikely(bint condition)
