# Finding the named fields of a JSON document, before its format reads it.
#
# The scan does not depend on what the format makes of a field. So a field is dropped, or decides a
# filter, whether it is a feature, metadata or a part of either, and however a record is mapped.

from libc.math cimport fabs
from libc.stdint cimport uint8_t, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport bsearch, qsort
from libc.string cimport memset

from vwjson.core.json.shim cimport unlikely


cdef struct ScanFrame:
    # A member on the way from the root to the current one. Most members match no pattern, so the
    # fields after `key` are computed only when one might.
    ScanFrame* parent  # NULL for the root
    Node key
    bint is_dropped  # it, or a member that contains it

    bint is_resolved
    size_t path_size  # in bytes of `FieldMatcher.path`, including its own segments
    bint is_metadata
    bint has_event_metadata  # its members that are metadata are the event's own entries
    bint is_structural
    bint is_label


cdef struct PossibleCopy:
    uint64_t value_hash
    DroppedKey member
    size_t spelling_start, spelling_size  # in `FieldMatcher.copy_spellings`


cdef bint _is_structural_key(const Format* format, ByteSpan key, bint is_root) noexcept nogil:
    """Return whether `key` only groups examples or metadata entries, and is no field itself."""
    if key.data[0] != c'_':
        return is_root and format.has_envelope and span_equals_cstring(key, "c")
    return (
        span_equals_cstring(key, "_multi")
        or span_equals_cstring(key, "_slots")
        or span_equals_cstring(key, "_examples")
        or span_equals_cstring(key, "_meta")
    )


cdef bint _is_label_member(const EventState* event, const ScanFrame* frame) noexcept nogil:
    """Return whether the member, whose parent is resolved, belongs to a label and is no field."""
    cdef const Document* doc = &event.doc
    cdef const ScanFrame* parent = frame.parent
    cdef ByteSpan name = dom_get_string(doc, frame.key)
    if event.settings.format.labels_declare_type:
        return not parent.is_metadata and (
            span_starts_with(name, "_label_") or span_equals_cstring(name, "_skip")
        )
    if parent.key and span_equals_cstring(dom_get_string(doc, parent.key), "_outcomes"):
        return (
            span_equals_cstring(name, "_a")
            or span_equals_cstring(name, "_p")
            or span_equals_cstring(name, "_label_cost")
        )
    if parent.is_metadata:
        return False
    if parent.is_structural and parent.key and span_equals_cstring(name, "_inc"):
        return True
    return not dom_is_container_kind(dom_get_kind(doc, frame.key + 1)) and (
        span_starts_with(name, "_label_")
        or span_equals_cstring(name, "_label")
        or span_equals_cstring(name, "_labelIndex")
        or span_equals_cstring(name, "_slot_id")
    )


cdef int _resolve_frame(EventState* event, ScanFrame* frame) except -1 nogil:
    """Make the path of `frame` the current one, and classify the member."""
    cdef FieldMatcher* matcher = event.settings.fields
    cdef const Format* format = &event.settings.format
    cdef ScanFrame* parent = frame.parent
    if frame.is_resolved:
        matcher.path.size = frame.path_size
        return 0
    _resolve_frame(event, parent)
    cdef ByteSpan key = dom_get_string(&event.doc, frame.key)
    cdef bint is_root = parent.parent == NULL
    cdef bint is_map = span_equals_cstring(key, "_meta")
    frame.is_metadata = parent.is_metadata
    frame.has_event_metadata = is_root and is_map
    frame.is_structural = False
    frame.is_label = parent.is_label
    if format.has_plain_keys:
        fields_append_key(matcher, key, 0, c'.', is_structural=False)
    else:
        if not parent.is_metadata:
            frame.is_structural = _is_structural_key(format, key, is_root)
        frame.is_label |= _is_label_member(event, frame)
        if frame.is_structural:
            frame.is_metadata = is_map
        elif fields_is_metadata_key(format, key) or (is_root and format.has_envelope):
            frame.is_metadata = True
        fields_append_key(matcher, key, fields_get_prefix_size(key), c'|', frame.is_structural)
    frame.path_size = matcher.path.size
    frame.is_resolved = True
    return 0


cdef uint64_t _hash_field_value(const EventState* event, FieldValue value) noexcept nogil:
    """Hash a value so that 17, "17" and ["17"] are equal."""
    cdef const Document* doc = &event.doc
    cdef Node node = value.node
    cdef char[32] digits
    cdef size_t digit_count
    if value.whole_key.size:
        return id_hash_string(value.text)
    if dom_has_items(doc, node) and dom_get_next(doc, node + 1) == dom_get_end(doc, node):
        node += 1
    if dom_get_kind(doc, node) != INT64:
        return id_hash_content(doc, node)
    memset(digits, 0, sizeof(digits))
    digit_count = snprintf(digits, sizeof(digits), "%lld", <long long>doc.tape.words[node + 1])
    return id_hash_string(ByteSpan(<const uint8_t*>digits, digit_count))


cdef bint _is_distinctive(const EventState* event, FieldValue value) noexcept nogil:
    """Return False for a value that unrelated fields share by chance, such as a reward of 1."""
    cdef uint8_t kind = dom_get_kind(&event.doc, value.node)
    if value.whole_key.size or kind == STRING or dom_is_container_kind(kind):
        return True
    return dom_is_number_kind(kind) and fabs(dom_get_double(&event.doc, value.node)) >= 10_000


cdef bint _lacks_examples(const EventState* event) noexcept nogil:
    cdef const Document* doc = &event.doc
    if event.settings.format.has_envelope:
        return not dom_get_non_null_member(doc, ROOT_NODE, "c")
    cdef Node examples = dom_get_member(doc, ROOT_NODE, "_examples")
    return examples and dom_is_array(doc, examples) and dom_is_empty(doc, examples)


cdef int _add_possible_copy(EventState* event, DroppedKey member, FieldValue value) except -1 nogil:
    cdef FieldMatcher* matcher = event.settings.fields
    fields_format_spelling(matcher, fields_count_segments(matcher))
    cdef PossibleCopy copy = PossibleCopy(
        value_hash=_hash_field_value(event, value),
        member=member,
        spelling_start=matcher.copy_spellings.size,
        spelling_size=matcher.scratch.size,
    )
    buffer_append(&matcher.copy_spellings, matcher.scratch.data, matcher.scratch.size)
    return buffer_append(&matcher.possible_copies, &copy, sizeof(PossibleCopy))


cdef inline bint _is_zero(const Document* doc, Node node) noexcept nogil:
    cdef uint8_t kind = dom_get_kind(doc, node)
    if dom_is_number_kind(kind):
        return dom_get_double(doc, node) == 0
    return kind == FALSE_VALUE or kind == NULL_VALUE


cdef int _visit_frame(EventState* event, ScanFrame* frame, Node container) except -1 nogil:
    """Apply the patterns to `frame`, which is a member of the object `container`."""
    cdef FieldMatcher* matcher = event.settings.fields
    _resolve_frame(event, frame)
    if frame.is_structural or frame.is_label:
        return 0
    cdef FieldVisit visit = fields_make_visit(frame.parent.path_size // sizeof(PathSegment))
    cdef ByteSpan key = dom_get_string(&event.doc, frame.key)
    visit.value = fields_get_suffix_value(key)
    visit.value.node = frame.key + 1
    visit.is_zero = _is_zero(&event.doc, frame.key + 1)
    visit.is_metadata = frame.is_metadata
    visit.is_event_metadata = frame.is_metadata and frame.parent.has_event_metadata
    visit.entry_name = key
    if visit.is_event_metadata and container == ROOT_NODE:
        visit.entry_name = span_skip(
            key, min(key.size, event.settings.format.root_meta_prefix_size)
        )
    visit.has_dropped_parent = frame.is_dropped
    cdef DroppedKey member = DroppedKey(key=frame.key, parent=container)
    if fields_visit(event, &visit):
        frame.is_dropped = True
        buffer_append(&matcher.dropped_keys, &member, sizeof(DroppedKey))
    elif visit.may_be_copy and not frame.is_dropped and _is_distinctive(event, visit.value):
        _add_possible_copy(event, member, visit.value)
    return 0


cdef int _scan_array(EventState* event, Node array, ScanFrame* frame) except -1 nogil:
    cdef const Document* doc = &event.doc
    cdef Node item = array + 1
    cdef Node end = dom_get_end(doc, array)
    cdef uint8_t kind
    while item < end:
        kind = dom_get_kind(doc, item)
        if dom_is_number_kind(kind):
            item += 2
            continue
        if kind == OBJECT:
            _scan_object(event, item, frame)
        elif kind == ARRAY:
            _scan_array(event, item, frame)
        item = dom_get_next(doc, item)
    return 0


cdef int _scan_object(EventState* event, Node container, ScanFrame* parent) except -1 nogil:
    cdef const FieldMatcher* matcher = event.settings.fields
    cdef Document doc  # A local copy of the two pointers in use, so that no write aliases them.
    doc.tape.words = event.doc.tape.words
    doc.tape.strings = event.doc.tape.strings
    cdef Node key = container + 1
    cdef Node end = dom_get_end(&doc, container)
    cdef bint visits_all = matcher.lists_names
    cdef bint may_match
    cdef ScanFrame frame
    cdef uint8_t kind
    while key < end:
        kind = dom_get_kind(&doc, key + 1)
        may_match = fields_may_match_key(matcher, dom_get_string(&doc, key)) or visits_all
        if unlikely(may_match or dom_is_container_kind(kind)):
            frame.parent = parent
            frame.key = key
            frame.is_dropped = parent.is_dropped
            frame.is_resolved = False
            if may_match:
                _visit_frame(event, &frame, container)
            if kind == OBJECT:
                _scan_object(event, key + 1, &frame)
            elif kind == ARRAY:
                _scan_array(event, key + 1, &frame)
            key = dom_get_next(&doc, key + 1)
        elif kind == STRING:  # With a branch, the next `key` has no data dependency on `kind`.
            key += 2
        elif dom_is_number_kind(kind):
            key += 3
        else:
            key += 2
    return 0


cdef int _compare_leading_words(const void* left, const void* right) noexcept nogil:
    """Order two structs by the uint64 with which they start."""
    cdef uint64_t left_word = memory_load_u64(left)
    cdef uint64_t right_word = memory_load_u64(right)
    return (left_word > right_word) - (left_word < right_word)


cdef int _drop_copies(EventState* event) except -1 nogil:
    """Also drop the metadata that repeats a dropped field's last name and its value.

    A logger that writes `User|email` often puts `email` in an observation or the envelope too. A
    late reward has no feature to compare with, so there the name suffices.
    """
    cdef FieldMatcher* matcher = event.settings.fields
    cdef size_t dropped_count = matcher.dropped_keys.size // sizeof(DroppedKey)
    cdef size_t copy_count = matcher.possible_copies.size // sizeof(PossibleCopy)
    cdef const DroppedKey* dropped
    cdef const PossibleCopy* copy
    cdef FieldValue value
    cdef ByteSpan spelling
    cdef Buffer* hashes = &matcher.scratch
    cdef bint compares_values = not _lacks_examples(event)
    hashes.size = 0
    buffer_reserve(hashes, 8)  # qsort and bsearch must not be passed NULL
    for dropped in (<const DroppedKey*>matcher.dropped_keys.data)[:dropped_count]:
        value = fields_get_suffix_value(dom_get_string(&event.doc, dropped.key))
        value.node = dropped.key + 1
        buffer_append_u64(hashes, _hash_field_value(event, value))
    qsort(hashes.data, dropped_count, 8, _compare_leading_words)
    for copy in (<const PossibleCopy*>matcher.possible_copies.data)[:copy_count]:
        if compares_values:
            if not bsearch(copy, hashes.data, dropped_count, 8, _compare_leading_words):
                continue
        buffer_append(&matcher.dropped_keys, &copy.member, sizeof(DroppedKey))
        if matcher.is_first_read:
            spelling.data = matcher.copy_spellings.data + copy.spelling_start
            spelling.size = copy.spelling_size
            fields_count_spelling(&matcher.spellings, spelling, 1)
    dropped_count = matcher.dropped_keys.size // sizeof(DroppedKey)
    if dropped_count:
        qsort(matcher.dropped_keys.data, dropped_count, sizeof(DroppedKey), _compare_leading_words)
    return 0


cdef int fields_scan_document(EventState* event) except -1 nogil:
    """Mark the dropped keys of `event.doc`, and record the values of the other named fields."""
    cdef FieldMatcher* matcher = event.settings.fields
    cdef ScanFrame root = ScanFrame(
        parent=NULL,
        key=0,
        is_dropped=False,
        is_resolved=True,
        path_size=0,
        is_metadata=False,
        has_event_metadata=True,
        is_structural=True,
        is_label=False,
    )
    if dom_get_kind(&event.doc, ROOT_NODE) != OBJECT:
        return 0
    _scan_object(event, ROOT_NODE, &root)
    if matcher.possible_copies.size:
        _drop_copies(event)
    if matcher.dropped_keys.size:
        event.is_edited = True
    return fields_serialize_values(event)
