# Writing an example as a line of VW's text format. The store must have 32-bit indices and names.
#
# Each name is written and then hashed as VW will hash it. If it contains a delimiter of the text
# format or hashes to a different index, it is replaced by a number that hashes to the right index.

from libc.stdint cimport int64_t, uint8_t, uint32_t

from vwjson.core.json.shim cimport CHAINED_NAME, PAIR_NAME, POSITION_NAME

cdef enum:
    MAX_FILLER_ZEROS = 1 << 16  # the most `:0` features that are written to reach a position


cdef struct OutputNamespace:
    # The namespace that the last `|` opened.
    ByteSpan name
    uint32_t hash
    uint32_t next_position  # the position of the next unnamed feature


cdef inline bint _is_name_byte(uint8_t byte) noexcept nogil:
    """Return whether a name in VW's text can contain `byte`."""
    return byte > 32 and byte != c':' and byte != c'|' and byte != 127


cdef size_t _count_name_bytes(ByteSpan text) noexcept nogil:
    """Return the size of the longest prefix of `text` that is a valid name."""
    cdef size_t size = 0
    while size < text.size and _is_name_byte(text.data[size]):
        size += 1
    return size


cdef ByteSpan _trim_to_hashed_part(const ExportState* export, ByteSpan text) noexcept nogil:
    """Return the part of a name that VW hashes: up to a NUL, and trimmed under `--hash strings`."""
    cdef size_t i
    for i in range(text.size):
        if text.data[i] == 0:
            text.size = i
            break
    while export.hashes_strings and text.size and text.data[0] <= 32:
        text = span_skip(text, 1)
    while export.hashes_strings and text.size and text.data[text.size - 1] <= 32:
        text.size -= 1
    return text


cdef bint _may_parse_as_number(ByteSpan word) noexcept nogil:
    """Return whether VW might parse `word` as a number after a colon."""
    if word.size == 0:
        return True
    if word.data[0] | 32 == c'e':
        word = span_skip(word, 1)
        return word.size == 0 or byte_is_digit(word.data[0]) or word.data[0] in b"+-"
    word.size = min(word.size, <size_t>3)
    return (
        byte_is_digit(word.data[0])
        or word.data[0] in b"+-."
        or span_equals_ignore_case(word, "inf")
        or span_equals_ignore_case(word, "nan")
    )


cdef bint _is_parsed_as_word(ByteSpan word) noexcept nogil:
    """Return whether VW parses all of `word` as a word, between a colon and a space."""
    cdef size_t i
    for i in range(word.size):
        if word.data[i] <= 32:
            return False
    return not (text_match_vw_number(word).data or text_has_number_prefix(word))


cdef int _open_output_namespace(
    ExportState* export, OutputNamespace* current, size_t run
) except -1 nogil:
    """Set `current` to a writable namespace in the group of `run`, and write its header."""
    cdef const ColumnStore* store = export.store
    cdef const uint8_t* group = store.columns[<int>NAMESPACE_GROUPS].data + run
    cdef ByteSpan name = store_get_text(store, NAMESPACE_NAME_OFFSETS, NAMESPACE_NAME_TEXT, run)
    name.size = _count_name_bytes(name)
    if name.size >= NAMESPACE_NAME_LIMIT:  # it may have been truncated, which changes its hash
        name.size = 0
    if group[0] == c' ':
        current.hash = hash_compute_murmur3(ByteSpan(group, 0), export.hash_seed)
    else:
        if group[0] in b"|:\t\r\n":
            export_set_text_error(
                export, "a namespace that starts with |, :, a tab or a line break"
            )
        if name.size == 0:
            name = ByteSpan(group, 1)
        current.hash = hash_compute_name(name, export.hash_seed, export.hashes_strings)
    current.name = name
    return _write_namespace_header(export, current)


cdef int _write_namespace_header(ExportState* export, OutputNamespace* current) except -1 nogil:
    """Write `|name `, which restarts the positions at 0."""
    current.next_position = 0
    buffer_append_byte(export.output, c'|')
    buffer_append(export.output, current.name.data, current.name.size)
    return buffer_append_byte(export.output, c' ')


cdef int _write_and_hash_word(ExportState* export, ByteSpan word, uint32_t* seed) except -1 nogil:
    """Write `word` and replace `seed` with its hash. Returns whether it is a valid name."""
    word = _trim_to_hashed_part(export, word)
    buffer_append(export.output, word.data, word.size)
    seed[0] = hash_compute_name(word, seed[0], export.hashes_strings)
    return _count_name_bytes(word) == word.size


cdef int _write_feature_name(
    ExportState* export, size_t feature, uint32_t seed, uint32_t index
) except -1 nogil:
    """Write the feature's name. Returns whether VW will parse it and hash it to `index`."""
    cdef const Buffer* columns = &export.store.columns[0]
    cdef ByteSpan name = store_get_text(export.store, NAME_OFFSETS, NAME_TEXT, feature)
    cdef size_t key_size = (<const uint32_t*>columns[<int>NAME_SPLITS].data)[feature]
    cdef size_t start = export.output.size
    export.name_scratch.size = 0
    buffer_reserve(&export.name_scratch, name.size)
    buffer_append(&export.name_scratch, name.data, name.size)
    cdef uint8_t* name_copy = export.name_scratch.data
    cdef uint8_t kind = columns[<int>NAME_KINDS].data[feature]
    if kind != CHAINED_NAME:
        hash_escape_value(
            name_copy + key_size, ByteSpan(name_copy + key_size, name.size - key_size)
        )
    name.data = name_copy
    if kind == CHAINED_NAME or (export.uses_chain_hash and kind == PAIR_NAME):
        if not _write_and_hash_word(export, ByteSpan(name_copy, key_size), &seed):
            return False
        if export.output.size == start and kind == PAIR_NAME:
            return False
        buffer_append_byte(export.output, c':')
        name = _trim_to_hashed_part(export, span_skip(name, key_size))
        if kind == CHAINED_NAME and _is_parsed_as_word(name):
            buffer_append(export.output, name.data, name.size)
            return hash_compute_name(name, seed, export.hashes_strings) == index
        if _may_parse_as_number(name):
            if not export.hashes_strings:
                return False
            # No number starts with the byte 1, and the hash trims it.
            buffer_append_byte(export.output, 1)
    if not _write_and_hash_word(export, name, &seed):
        return False
    return export.output.size > start and seed == index


cdef int _write_filler_zeros(
    ExportState* export, OutputNamespace* current, uint32_t position
) except -1 nogil:
    """Write `:0` until the next unnamed feature has `position`.

    Returns False if that needs more than MAX_FILLER_ZEROS.
    """
    if position < current.next_position:
        _write_namespace_header(export, current)
    if position - current.next_position > MAX_FILLER_ZEROS:
        return False
    while current.next_position < position:
        buffer_append_cstring(export.output, ":0 ")
        current.next_position += 1
    current.next_position += 1
    return True


cdef int _write_feature(
    ExportState* export, OutputNamespace* current, size_t feature
) except -1 nogil:
    cdef const Buffer* columns = &export.store.columns[0]
    cdef uint32_t index = (<const uint32_t*>columns[<int>INDICES].data)[feature]
    cdef float value = (<const float*>columns[<int>VALUES].data)[feature]
    cdef size_t start = export.output.size
    cdef bint has_name = False
    cdef bint is_positional = False
    if columns[<int>NAME_KINDS].data[feature] != POSITION_NAME:
        has_name = _write_feature_name(export, feature, current.hash, index)
    elif export.is_for_run or not export.hashes_strings:
        # A number cannot replace the position: VW's `--affix` would treat it as a name, and
        # `--hash all` would hash it.
        is_positional = _write_filler_zeros(export, current, index - current.hash)
    if not (has_name or is_positional):
        if not export.hashes_strings:
            export_set_text_error(
                export, "under --hash all, a name that needs escaping or the default namespace"
            )
        export.output.size = start
        buffer_append_decimal(export.output, <uint32_t>(index - current.hash))
    if value != 1 or is_positional:
        export_write_float(export, ":", value)
    return buffer_append_byte(export.output, c' ')


cdef int _write_tag(ExportState* export) except -1 nogil:
    """Write the tag, with `_` for each invalid byte, and `_` before a `save` command."""
    cdef uint8_t byte
    cdef size_t i
    cdef bint is_changed = export_has_save_tag(export)
    buffer_append_cstring(export.output, "'_" if is_changed else "'")
    for i in range(export.tag.size):
        byte = export.tag.data[i]
        if not _is_name_byte(byte) and byte != c':':
            byte = c'_'
            is_changed = True
        buffer_append_byte(export.output, byte)
    export.changed_tag_count += is_changed
    return 0


cdef int export_write_example(ExportState* export) except -1 nogil:
    cdef const int64_t* feature_offsets = store_get_offsets(export.store, NAMESPACE_OFFSETS)
    cdef const uint32_t* hashes = <uint32_t*>export.store.columns[<int>NAMESPACE_HASHES].data
    cdef Buffer* output = export.output
    cdef size_t start = output.size
    cdef size_t i
    cdef int64_t run, previous_run, feature
    cdef OutputNamespace current
    export_write_label(export)
    if output.size > start:
        buffer_append_byte(output, c' ')
    if export.tag.size:
        _write_tag(export)
    if not export.group_count:
        buffer_append_cstring(output, "| ")
    for i in range(export.group_count):
        previous_run = -1
        run = export.first_runs[export.groups[i]]
        while run >= 0:
            if previous_run < 0 or hashes[run] != hashes[previous_run]:
                _open_output_namespace(export, &current, run)
            for feature in range(feature_offsets[run], feature_offsets[run + 1]):
                if export.error.expected:
                    return 0
                _write_feature(export, &current, feature)
            previous_run = run
            run = export_get_next_run(export, run)
    output.data[output.size - 1] = c'\n'  # replaces the trailing space
    return 0
