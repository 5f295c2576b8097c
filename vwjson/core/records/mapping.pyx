# The compiled form of a `Records`: a rule for each named path, and the state of the current record.
#
# A record is mapped before the feature walk. Its tape is translated to the tape of a ujson event,
# which is then either read or written out, so reading and converting cannot disagree.

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from vwjson.core.json.shim cimport bits_match_byte

cdef enum:
    # The flags of a path. Python sets them through `PATH_FLAGS`.
    PATH_IS_FEATURE = 1  # overrides PATH_IS_NOT_FEATURE on an ancestor
    PATH_IS_NOT_FEATURE = 2  # inherited by descendants without PATH_IS_FEATURE
    PATH_IS_CATEGORICAL = 4
    PATH_IS_META = 8
    PATH_IS_DROPPED = 16
    PATH_IS_EXTRACTED = 32  # its value becomes the tag or a field of the label
    PATH_CONTAINS_NAMED = 64  # a descendant has a rule
    PATH_CONTAINS_DROPPED = 128  # a descendant is dropped
    PATH_IS_TIME = 256
    PATH_IS_ID = 512
    PATH_IS_DESELECTED = 1024  # not set by Python: the selection drops it, which nothing overrides

cdef enum:
    KEY_FILTER_BITS = 12

PATH_FLAGS = {
    "feature": PATH_IS_FEATURE,
    "not_feature": PATH_IS_NOT_FEATURE,
    "categorical": PATH_IS_CATEGORICAL,
    "meta": PATH_IS_META,
    "dropped": PATH_IS_DROPPED,
    "extracted": PATH_IS_EXTRACTED,
    "contains_named": PATH_CONTAINS_NAMED,
    "contains_dropped": PATH_CONTAINS_DROPPED,
    "time": PATH_IS_TIME,
    "id": PATH_IS_ID,
}


cdef struct MappedNamespace:
    # An entry of `Records.namespaces`.
    ByteSpan name
    ByteSpan wrapper_name  # the key of the object that wraps it if `has_name_conflict`
    bint has_name_conflict  # a field of the current record has the same name
    # The 1-based numbers of its first and last `DeferredField` in the current record, or 0.
    uint32_t first_field
    uint32_t last_field


cdef struct PathRule:
    uint32_t flags
    MappedNamespace* target_namespace  # the namespace that the path is assigned to, or NULL
    MappedNamespace* conflicting_namespace  # the namespace whose name equals the path, or NULL
    Node extracted_value  # its value in the current record, or 0
    bint is_found  # whether any record has had the path


cdef struct DeferredField:
    # A field of a `MappedNamespace`, which is written after the record's other fields.
    uint32_t next_field  # the 1-based number of the namespace's next field, or 0
    uint32_t flags
    Node key
    size_t path_start  # an offset in `RecordMapper.deferred_paths`
    size_t path_size


cdef struct MappedLabelField:
    ByteSpan key
    const LabelField* field
    PathRule* rule
    bint has_classes


cdef struct IdentityField:
    # The time or the id of the current record.
    Node value  # or 0
    bint needs_entry  # whether it has yet to be stored as `Timestamp` or `EventId`


cdef struct RecordMapper:
    # Configuration
    WordIndex paths
    PathRule* rules  # by the 1-based number of the path; `rules[0]` applies to all other paths
    size_t max_path_size
    # By `records_hash_key`: whether a key may be a suffix of a named path.
    uint8_t[1 << KEY_FILTER_BITS] key_filter
    uint8_t[256] is_segment_start  # by byte: whether a segment of a named path starts with it
    MappedNamespace* namespaces
    size_t namespace_count
    PathRule* tag_rule
    const LabelSchema* label_schema
    ByteSpan label_key
    MappedLabelField* label_fields
    size_t label_field_count
    WordIndex classes

    # The current record
    EventState* event
    TapeBuilder tape
    Buffer path  # of the current field
    Buffer category_text  # the result of `records_format_category`
    Buffer deferred_fields
    Buffer deferred_paths
    size_t copied_path_bytes
    bint is_tag_dropped
    IdentityField time, id


cdef struct ArrayPosition:
    # An array that contains the current field, and the index of the item that does.
    const ArrayPosition* enclosing_array
    size_t path_size
    size_t item_index


cdef struct MappingScope:
    # The state that the members of an object inherit.
    size_t prefix_size  # the bytes of `RecordMapper.path` before their keys, including the dot
    uint32_t flags  # PATH_IS_NOT_FEATURE, PATH_IS_CATEGORICAL and PATH_IS_DESELECTED
    MappedNamespace* target_namespace
    const ArrayPosition* enclosing_array


cdef inline MappingScope records_make_scope(size_t prefix_size, uint32_t flags) noexcept nogil:
    """Return a scope outside any array and any mapped namespace."""
    return MappingScope(
        prefix_size=prefix_size, flags=flags, target_namespace=NULL, enclosing_array=NULL
    )


cdef inline size_t records_hash_key(ByteSpan key) noexcept nogil:
    """Return the index of `key` in `RecordMapper.key_filter`."""
    return (span_load_prefix(key) + key.size) * 0x9e3779b97f4a7c15ULL >> 64 - KEY_FILTER_BITS


cdef inline ByteSpan records_get_path(const RecordMapper* mapper) noexcept nogil:
    return ByteSpan(mapper.path.data, mapper.path.size)


cdef inline PathRule* records_enter_key(
    RecordMapper* mapper, size_t prefix_size, ByteSpan key
) except NULL nogil:
    """Set the current path to its first `prefix_size` bytes and `key`, and return its rule."""
    mapper.path.size = prefix_size
    span_copy_padded(<uint8_t*>buffer_push(&mapper.path, key.size), key)
    if prefix_size:
        mapper.path.data[prefix_size - 1] = c'.'
    if mapper.path.size > mapper.max_path_size or not mapper.key_filter[records_hash_key(key)]:
        return mapper.rules
    return mapper.rules + word_table_find_slot(&mapper.paths, records_get_path(mapper)).number


cdef inline bint records_is_dotted_key(const RecordMapper* mapper, ByteSpan key) noexcept nogil:
    """Return whether `key` may be a dotted path below a named path, as in a flattened table."""
    return mapper.is_segment_start[key.data[0]] and (
        key.size >= 64 or bits_match_byte(key.data, c'.') & bits_make_low_mask(key.size)
    )


cdef uint32_t records_apply_prefix_rules(RecordMapper* mapper, MappingScope* scope) noexcept nogil:
    """Apply the rule of `a` to `scope`, where the current key is `a.b`.

    Returns the PATH_IS_META and PATH_IS_DROPPED flags of the longest prefix that has either.
    """
    cdef PathRule* rule
    cdef ByteSpan prefix
    cdef uint32_t inherited_flags = 0
    cdef size_t size
    for size in range(scope.prefix_size, min(mapper.path.size, mapper.max_path_size + 1)):
        if mapper.path.data[size] != c'.':
            continue
        prefix = ByteSpan(mapper.path.data, size)
        rule = mapper.rules + word_table_find_slot(&mapper.paths, prefix).number
        if rule.flags & PATH_IS_EXTRACTED:  # the label `score` does not affect `score.mean`
            continue
        rule.is_found = True
        if rule.flags & (PATH_IS_META | PATH_IS_DROPPED):
            inherited_flags = rule.flags & (PATH_IS_META | PATH_IS_DROPPED)
        records_update_scope(scope, rule, rule.flags)
    return inherited_flags


cdef inline void records_update_scope(
    MappingScope* scope, const PathRule* rule, uint32_t flags
) noexcept nogil:
    """Apply the inheritable `flags` and the namespace of `rule` to `scope`."""
    scope.flags &= ~(PATH_IS_NOT_FEATURE if flags & PATH_IS_FEATURE else 0)
    scope.flags |= flags & (PATH_IS_NOT_FEATURE | PATH_IS_CATEGORICAL | PATH_IS_DESELECTED)
    if rule.target_namespace:
        scope.target_namespace = rule.target_namespace


cdef inline int records_count_path_bytes(RecordMapper* mapper) except -1 nogil:
    """Count the current path against the record's limit. Call this before copying the path.

    Without the limit, a long path above many fields would take quadratic memory.
    """
    cdef uint64_t limit = 4 * mapper.event.settings.max_tokens
    mapper.copied_path_bytes += mapper.path.size
    if mapper.copied_path_bytes > limit:
        error_raise(mapper.event, ERROR_SIZE, 0, "bytes in the paths of its fields", limit)
    return 0


cdef inline int records_add_anchor(RecordMapper* mapper, Node source) except -1 nogil:
    """Make errors about the next mapped nodes point at the node `source` of the record."""
    cdef TapeAnchor* anchor = <TapeAnchor*>buffer_push(
        &mapper.event.doc.anchors, sizeof(TapeAnchor)
    )
    anchor[0] = TapeAnchor(tape_get_next_node(&mapper.tape), source)
    return 0


cdef inline int records_copy_nodes(RecordMapper* mapper, Node start, Node end) except -1 nogil:
    """Copy the nodes in [start, end) to the mapped tape. None of them may be a container."""
    cdef const uint64_t* words = mapper.event.doc.tape.words
    cdef Node node
    records_add_anchor(mapper, start)
    if end - start > 3:
        return buffer_append(&mapper.tape.words, words + start, 8 * (end - start))
    for node in range(start, end):
        buffer_append_u64(&mapper.tape.words, words[node])
    return 0
