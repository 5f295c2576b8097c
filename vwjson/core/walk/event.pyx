# The state of the event that is being parsed.
#
# A key that starts with `_` is a special field. The feature walk only records special fields.
# The format then classifies each as a label, a tag or metadata, and fills the labels. The code
# that stores metadata or rewrites the event depends only on that classification.

from libc.stdint cimport uint32_t

cdef enum SpecialKind:
    SPECIAL_META  # One metadata entry, named by the key without its prefix. Also the default.
    SPECIAL_META_MAP  # An object of metadata entries.
    SPECIAL_TAG
    SPECIAL_TEXT
    SPECIAL_FEATURE  # In ujson, `_chain_X`, or `__X` for the name `_X`.
    SPECIAL_NULL  # A special field whose value is null.
    SPECIAL_CONSUMED  # A label or a part of the event's structure; a rewriter regenerates it.
    SPECIAL_DROPPED  # An ordinary member that the selection drops.


cdef struct SpecialField:
    Node key
    Node parent
    SpecialKind kind


cdef struct Example:
    Node node  # Its object, or 0 if the format synthesized the example.
    size_t first_special, end_special  # Its half-open range in `EventState.specials`.
    Role role
    Node label  # The node at which label errors are reported, or 0 if it has no label.
    size_t label_start, label_end  # The range of its ujson label in `LabelState.serialized`.
    size_t outcome_start, outcome_end  # The range of its "outcome" metadata in that buffer.
    Node tagged_label  # Its legacy `_label` string if that ends in a tag; otherwise 0.


cdef struct Namespace:
    uint32_t hash
    ByteSpan name


cdef struct Format:
    # The interface between a format and the rest of the core. Unused functions are NULL.

    # Reads the event from `event.doc`. NULL if the format is not JSON.
    int (*read)(EventState* event) except -1 nogil
    # Reads a line that is not JSON. Returns whether it handled the line.
    int (*read_text)(EventState* event, ByteSpan line) except -1 nogil
    # Writes an example's features as ujson, if they cannot be copied from the source.
    int (*write_features)(EventState* event, Buffer* out, Node example) except -1 nogil
    size_t meta_prefix_size  # The number of key bytes that precede a metadata entry's name.
    size_t root_meta_prefix_size  # The same, for the event's own metadata.
    bint labels_declare_type  # Each label states its type, so `label_type` only confirms it.
    bint supports_name_escapes  # It has `_chain_X`, and `__X` for the name `_X`.
    bint has_envelope  # The root's members are metadata, except the context `c`.
    bint has_plain_keys  # No key is special. `read` maps the document, and finds its named fields.
    bint spans_lines  # An event continues until a blank line.
    bint accepts_nan  # Its JSON may contain Infinity, and NaN, which is read as null.
    bint allows_lone_surrogates  # In metadata and in dropped fields.
    const void* settings  # Specific to the format.


cdef class CompiledFormat:
    """Owns a `Format`. A format with its own settings is a subclass that also owns them."""

    cdef Format format


cdef enum FeatureDetail:
    NO_FEATURES, HASHES, HASHES_AND_NAMES


cdef struct EventSettings:
    # The settings that are the same for all events.
    Format format
    bint is_format_explicit  # If false, a line that also matches another format is rejected.
    size_t max_examples
    size_t max_tokens  # The limit on JSON tokens plus words of `_text`.
    FeatureDetail feature_detail
    bint describes_features  # See `ParserConfig`.
    bint stores_event_meta, stores_example_meta
    bint serializes_labels  # Keep each label as ujson text, for migration.
    bint collects_warnings  # Keep the node of each label field, for validation.
    LabelSchema** schemas  # One for each label type.
    size_t schema_count
    const LabelSchema* requested_schema  # From the `label_type` option, or NULL.
    bint reads_cb_as_ccb
    const WordIndex* class_names  # From `--named_labels`, or NULL.
    bint has_selection
    FieldMatcher* fields  # NULL if the selection names no field.


cdef struct WalkState:
    Hasher hasher
    Namespace default_namespace
    size_t stored_feature_count  # In the whole store, excluding the hasher's queue.
    size_t run_start  # The index of the first feature of the current namespace run.
    bint splits_text  # Whether `_text` produces features.
    size_t word_count  # The words of `_text` in this event so far.
    Node last_array_string, last_array_null  # The most recent of each inside an array.
    Node first_array_gap  # The first null that shifted the position of a later number.
    Node ignored_label  # In VW's text, a number that VW does not read as the line's label.
    size_t namespace_segment_count  # In VW's text, the length of the current namespace's path.
    bint drops_namespace  # Whether all of that namespace is dropped.


cdef struct LabelState:
    const LabelSchema* schema  # The event's label type, or NULL.
    Buffer cells  # The cells of each example's label.
    Buffer items  # The items of the labels' lists.
    Buffer references  # Fields that refer to actions or slots; checked once those are counted.
    Buffer present_fields  # All fields that were set. Filled only with `collects_warnings`.
    Buffer slot_action_counts
    Buffer serialized  # The labels as ujson text. Filled only with `serializes_labels`.
    # A label in another syntax is translated to ujson text, which is then parsed and read.
    Buffer translation_text
    Document translation_doc
    Node error_node  # While a translation is read, the source node at which to report errors.


cdef struct EventState:
    EventSettings settings
    ColumnStore* store
    WalkState walk
    LabelState labels
    Document doc
    LineKind kind
    bint is_flat  # Whether the root is the only example.
    bint is_edited  # Whether the selection has changed the event.
    Node id_node, time_node  # With `has_plain_keys` and a selection, set by the format; or 0.
    Buffer examples  # of `Example`
    Buffer specials  # of `SpecialField`
    Buffer observation_nodes  # An observation has no object; these nodes hold its features.
    Buffer scratch  # Temporary storage for the format.
    EventError error  # Why the event was rejected.


cdef inline void event_reset_state(EventState* event) noexcept nogil:
    """Prepare `event` for the next line. The buffers keep their memory."""
    cdef WalkState* walk = &event.walk
    cdef LabelState* labels = &event.labels
    event.kind = EVENT_LINE
    event.is_flat = False
    event.is_edited = False
    event.doc.is_not_json = False  # VW's text may be followed by its translation.
    event.examples.size = 0
    event.specials.size = 0
    event.observation_nodes.size = 0
    walk.splits_text = True
    walk.word_count = 0
    walk.last_array_string = 0
    walk.last_array_null = 0
    walk.first_array_gap = 0
    walk.ignored_label = 0
    labels.schema = NULL
    labels.error_node = 0
    labels.cells.size = 0
    labels.items.size = 0
    labels.serialized.size = 0
    labels.references.size = 0
    labels.present_fields.size = 0
    if event.settings.fields:
        fields_reset_event(event.settings.fields)


cdef void event_free_state(EventState* event) noexcept nogil:
    dom_free_document(&event.doc)
    buffer_free(&event.examples)
    buffer_free(&event.specials)
    buffer_free(&event.observation_nodes)
    buffer_free(&event.scratch)
    buffer_free(&event.walk.hasher.name_buffer)
    dom_free_document(&event.labels.translation_doc)
    buffer_free(&event.labels.cells)
    buffer_free(&event.labels.items)
    buffer_free(&event.labels.references)
    buffer_free(&event.labels.present_fields)
    buffer_free(&event.labels.slot_action_counts)
    buffer_free(&event.labels.serialized)
    buffer_free(&event.labels.translation_text)


cdef inline size_t event_count_examples(const EventState* event) noexcept nogil:
    return event.examples.size // sizeof(Example)


cdef inline Example* event_get_example(const EventState* event, size_t index) noexcept nogil:
    return <Example*>event.examples.data + index


cdef size_t event_count_role(const EventState* event, Role role) noexcept nogil:
    """Count the examples that have `role`."""
    cdef size_t i
    cdef size_t count = 0
    for i in range(event_count_examples(event)):
        count += event_get_example(event, i).role == role
    return count


cdef inline size_t event_count_specials(const EventState* event) noexcept nogil:
    return event.specials.size // sizeof(SpecialField)


cdef inline SpecialField* event_get_special(const EventState* event, size_t index) noexcept nogil:
    return <SpecialField*>event.specials.data + index


cdef inline int event_add_special(
    EventState* event, Node key, Node parent, SpecialKind kind
) except -1 nogil:
    cdef SpecialField* special = <SpecialField*>buffer_push(&event.specials, sizeof(SpecialField))
    special[0] = SpecialField(key, parent, kind)
    return 0


cdef inline const LabelSchema* label_find_schema(
    const EventState* event, ByteSpan name
) noexcept nogil:
    """Return the schema of the label type `name`, or NULL."""
    cdef size_t i
    if event.store.schema and span_equals_short(event.store.schema.name, name):
        return event.store.schema
    for i in range(event.settings.schema_count):
        if span_equals_short(event.settings.schemas[i].name, name):
            return event.settings.schemas[i]
    return NULL


cdef inline bint label_has_type(const EventState* event, const char* name) noexcept nogil:
    return label_schema_has_name(event.labels.schema, name)


cdef inline const LabelField* label_find_field(
    const EventState* event, const char* key
) noexcept nogil:
    """Return the field `key` of the event's label type, or NULL."""
    return label_schema_get_field(event.labels.schema, key)
