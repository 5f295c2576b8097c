# Gathering the value at one path of each event's metadata into columns.
#
# An event contributes no item, one item, or the items of a list. Python infers the column's type.

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t, uint64_t

from vwjson.core.json.shim cimport PARSE_OK, json_minify

cdef enum:
    # Item kinds in addition to those of NodeKind.
    NAN_STRING_KIND = 78  # N: the string "NaN", which logs also use for the number.
    BIG_INTEGER_KIND = 87  # W: an integer of more than 64 bits, rounded to a double.


cdef struct MetaPathSegment:
    ByteSpan key  # `key.data` is NULL if the segment is an array index.
    size_t index


cdef Node _find_path_child(
    const Document* doc, Node parent, const MetaPathSegment* segment
) noexcept nogil:
    """Return the child of `parent` that `segment` selects, or 0."""
    cdef Node match = 0
    cdef Node child = parent + 1
    cdef size_t index = 0
    cdef bint is_key = segment.key.data != NULL
    if parent == 0 or dom_get_kind(doc, parent) != (OBJECT if is_key else ARRAY):
        return 0
    while child < dom_get_end(doc, parent):
        if is_key:
            # The last of duplicate keys wins, as in `Batch.meta`.
            if span_equals(dom_get_string(doc, child), segment.key):
                match = child + 1
            child += 1
        elif index == segment.index:
            match = child
        child = dom_get_next(doc, child)
        index += 1
    return match


@cython.final
cdef class MetaItems:
    """The values at `path`, a tuple of keys (bytes) and indices, in the metadata of `events`.

    With `splits_lists`, a list contributes each of its items. With `serializes_values`, the text
    of an item that is not a string is its JSON.
    """

    cdef readonly Memory value_kinds  # By event: its value's NodeKind, or 0 if absent or null.
    cdef readonly Memory offsets  # By event: the index of its first item.
    cdef readonly Memory kinds  # By item.
    cdef readonly Memory numbers  # By item: an int64 or a float64, depending on its kind.
    cdef readonly Memory text_offsets
    cdef readonly Memory text
    cdef Document doc
    cdef tuple path  # It owns the keys that `path_segments` points to.
    cdef Buffer path_segments
    cdef Buffer serialized_item
    cdef bint splits_lists, serializes_values

    def __cinit__(
        self,
        Columns columns not None,
        const int64_t[::1] events,
        tuple path,
        bint splits_lists,
        bint serializes_values,
    ):
        cdef MetaPathSegment segment
        cdef bytes key
        self.value_kinds = Memory()
        self.offsets = Memory()
        self.kinds = Memory()
        self.numbers = Memory()
        self.text_offsets = Memory()
        self.text = Memory()
        self.splits_lists = splits_lists
        self.serializes_values = serializes_values
        self.path = path
        for key_or_index in path:
            if isinstance(key_or_index, bytes):
                key = key_or_index
                segment = MetaPathSegment(ByteSpan(key, len(key)), 0)
            else:
                segment = MetaPathSegment(ByteSpan(NULL, 0), key_or_index)
            buffer_append(&self.path_segments, &segment, sizeof(MetaPathSegment))
        with nogil:
            self.gather_items(&columns.store, events)

    def __dealloc__(self):
        dom_free_document(&self.doc)
        buffer_free(&self.path_segments)
        buffer_free(&self.serialized_item)

    def has_path(self, Columns columns not None):
        """Return whether any event of `columns` has the path, even with the value null."""
        cdef const ColumnStore* store = &columns.store
        cdef size_t i
        cdef bint is_found = False
        with nogil:
            for i in range(<size_t>store_get_count(store, EVENT_OFFSETS)):
                if self.find_value(store_get_text(store, META_OFFSETS, META_TEXT, i)):
                    is_found = True
                    break
        return is_found

    cdef int gather_items(
        self, const ColumnStore* store, const int64_t[::1] events
    ) except -1 nogil:
        cdef size_t event_count = store_get_count(store, EVENT_OFFSETS)
        cdef Py_ssize_t i
        cdef Node value = 0
        cdef uint8_t kind
        buffer_append_u64(&self.offsets.buffer, 0)
        buffer_append_u64(&self.text_offsets.buffer, 0)
        for i in range(events.shape[0]):
            if <size_t>events[i] >= event_count:
                store_raise_event_index_error(events[i], event_count)
            if i == 0 or events[i] != events[i - 1]:
                value = self.find_value(store_get_text(store, META_OFFSETS, META_TEXT, events[i]))
                if value and dom_is_null(&self.doc, value):
                    value = 0
            kind = dom_get_kind(&self.doc, value) if value else 0
            buffer_append_byte(&self.value_kinds.buffer, kind)
            if value:
                self.add_value(value)
            buffer_append_u64(&self.offsets.buffer, self.kinds.buffer.size)
        return 0

    cdef Py_ssize_t find_value(self, ByteSpan meta) except -1 nogil:
        """Parse `meta`, and return the node at the path, or 0 if it is absent."""
        cdef const MetaPathSegment* segments = <MetaPathSegment*>self.path_segments.data
        cdef Node node = ROOT_NODE
        cdef size_t i
        if meta.size == 0:
            return 0
        if dom_parse_document(&self.doc, meta) != PARSE_OK:
            raise ValueError("an event's metadata is nested too deeply")
        for i in range(self.path_segments.size // sizeof(MetaPathSegment)):
            node = _find_path_child(&self.doc, node, segments + i)
        return node

    cdef int add_value(self, Node value) except -1 nogil:
        cdef Node item = value + 1
        if not self.splits_lists or dom_get_kind(&self.doc, value) != ARRAY:
            return self.add_item(value)
        while item < dom_get_end(&self.doc, value):
            self.add_item(item)
            item = dom_get_next(&self.doc, item)
        return 0

    cdef int is_big_integer(self, Node item) except -1 nogil:
        """Return whether the DOUBLE `item` was rounded from an integer of more than 64 bits."""
        if fabs(dom_get_double(&self.doc, item)) < 9e18:
            return False
        cdef ByteSpan text = span_skip(self.doc.text, dom_get_offset(&self.doc, item))
        return span_skip_digits(text, 1) == json_get_number_size(text)

    cdef inline int add_item(self, Node item) except -1 nogil:
        cdef uint8_t kind = dom_get_kind(&self.doc, item)
        cdef uint64_t number = self.doc.tape.words[item + 1] if dom_is_number_kind(kind) else 0
        cdef Buffer* text = &self.text.buffer
        cdef Buffer* serialized = &self.serialized_item
        cdef ByteSpan string
        if kind == STRING:
            string = dom_get_string(&self.doc, item)
            buffer_append(text, string.data, string.size)
            if self.doc.has_lone_surrogates:
                json_escape_encoded_surrogates(text, text.size - string.size)
            if span_equals_ignore_case(string, "nan"):
                kind = NAN_STRING_KIND
        elif kind == DOUBLE and self.is_big_integer(item) and not self.serializes_values:
            kind = BIG_INTEGER_KIND
        elif self.serializes_values and kind != NULL_VALUE:
            serialized.size = 0
            json_copy_value(serialized, &self.doc, item)
            buffer_reserve(text, serialized.size)
            text.size += json_minify(serialized.data, serialized.size, text.data + text.size)
        buffer_append_byte(&self.kinds.buffer, kind)
        buffer_append_u64(&self.numbers.buffer, number)
        return buffer_append_u64(&self.text_offsets.buffer, text.size)
