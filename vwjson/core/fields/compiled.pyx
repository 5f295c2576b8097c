# Compiling the field references of a `SelectionConfig` into a `FieldMatcher`.

cimport cython
from libc.stdint cimport uint64_t

cdef tuple FIELD_USE_NAMES = ("DROP", "WHERE", "EXCLUDE", "SAMPLE_KEY", "META")


@cython.final
cdef class CompiledFields:
    """Owns the `FieldMatcher` for a tuple of `config.FieldReference`. One thread may use it."""

    cdef FieldMatcher matcher
    cdef Buffer reference_buffer, pattern_buffer, segment_buffer
    cdef tuple references
    cdef list keep_alive  # the objects that the matcher points into

    def __cinit__(self, references):
        cdef FieldMatcher* matcher = &self.matcher
        cdef size_t index
        # A field is known to be dropped by the time that another reference reads its value.
        self.references = tuple(sorted(references, key=_is_not_drop))
        self.keep_alive = []
        matcher.references = <NamedField*>buffer_append_zeros(
            &self.reference_buffer, len(self.references) * sizeof(NamedField)
        )
        matcher.reference_count = len(self.references)
        segment_count = sum(
            [len(pattern.segments) for reference in references for pattern in reference.patterns]
        )
        buffer_reserve(&self.segment_buffer, segment_count * sizeof(ByteSpan))  # it must not move
        for index in range(matcher.reference_count):
            self._compile_reference(matcher.references + index, self.references[index])
        matcher.patterns = <const FieldPattern*>self.pattern_buffer.data
        matcher.pattern_count = self.pattern_buffer.size // sizeof(FieldPattern)

    def __dealloc__(self):
        fields_free_matcher(&self.matcher)
        buffer_free(&self.reference_buffer)
        buffer_free(&self.pattern_buffer)
        buffer_free(&self.segment_buffer)

    cdef int _compile_reference(self, NamedField* compiled, reference) except -1:
        compiled.use = <FieldUse><int>FIELD_USE_NAMES.index(reference.use.name)
        compiled.name = span_encode_padded(reference.name, self.keep_alive)
        if reference.listed_values is not None:
            compiled.listed_values = &(<WordTable?>reference.listed_values).words
        if compiled.use == FIELD_DROP:
            self.matcher.has_drops = True
        for pattern in reference.patterns:
            self._compile_pattern(compiled, pattern)
        return 0

    cdef int _compile_pattern(self, NamedField* reference, pattern) except -1:
        cdef size_t segment_count = len(pattern.segments)
        if not segment_count:
            raise ValueError("a pattern must have at least one segment")
        cdef ByteSpan* segments = <ByteSpan*>buffer_push(
            &self.segment_buffer, segment_count * sizeof(ByteSpan)
        )
        cdef size_t index
        for index in range(segment_count):
            segments[index] = span_encode_padded(pattern.segments[index], self.keep_alive)
        cdef FieldPattern compiled = FieldPattern(
            reference=reference,
            segments=segments,
            segment_count=segment_count,
            value=ByteSpan(NULL, 0),
            is_anchored=pattern.is_anchored,
            requires_metadata=pattern.requires_metadata,
        )
        if pattern.value is not None:
            compiled.value = span_encode_padded(pattern.value, self.keep_alive)
        buffer_append(&self.pattern_buffer, &compiled, sizeof(FieldPattern))
        return self._register_last_segment(pattern.segments[segment_count - 1])

    cdef int _register_last_segment(self, str segment) except -1:
        # Outside ASCII, the two cases of a letter may differ in size.
        cdef uint64_t sizes = 1ULL << min(len(segment), 63) if segment.isascii() else ~0ULL
        for first_character in (segment[0], segment[0].lower(), segment[0].upper()):
            self.matcher.segment_sizes[first_character.encode(errors="surrogatepass")[0]] |= sizes
        return 0

    def drops_path(self, str path not None):
        """Return whether a reference drops the record's field at `path`, or one that has it."""
        cdef EventState event  # Only this member is used, since the visit has no node.
        event.settings.fields = &self.matcher
        return bool(fields_visit_path(&event, path, 0))

    def get_found_references(self):
        """Return the references that have matched a field."""
        cdef size_t index
        return [
            self.references[index]
            for index in range(self.matcher.reference_count)
            if self.matcher.references[index].is_found
        ]

    def take_spellings(self):
        """Return how often each spelling was dropped since the last call. None counts any excess.

        With `lists_field_names`, the other fields of the first events are included.
        """
        return fields_take_spellings(&self.matcher.spellings)


def _is_not_drop(reference):
    return reference.use.name != "DROP"


cdef int fields_visit_path(EventState* event, str path, uint64_t count) except -1:
    """Match `count` occurrences of a column that is not read. Return whether it is dropped."""
    cdef list keep_alive = []
    cdef ByteSpan key = span_encode_padded(path, keep_alive)
    cdef FieldMatcher* matcher = event.settings.fields
    cdef FieldVisit visit = fields_make_visit(first_segment=0)
    cdef bint was_first_read = matcher.is_first_read
    visit.value = fields_get_suffix_value(key)
    matcher.path.size = 0
    fields_append_key(matcher, key, 0, c'.', is_structural=False)
    matcher.is_first_read = True
    is_dropped = fields_visit(event, &visit, count)
    matcher.is_first_read = was_first_read
    return is_dropped
