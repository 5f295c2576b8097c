# Mapping a record's fields to the members of a ujson example.

from libc.stdint cimport uint8_t, uint32_t

from vwjson.core.json.shim cimport likely, unlikely


cdef inline Node _skip_unmapped_members(
    const RecordMapper* mapper, Node key, Node end
) noexcept nogil:
    """Return the first key from `key` on that needs mapping, or `end`.

    The caller copies the skipped members in one piece.
    """
    cdef Document doc  # a local copy of the two pointers, which no write can alias
    doc.tape.words = mapper.event.doc.tape.words
    doc.tape.strings = mapper.event.doc.tape.strings
    cdef ByteSpan name
    cdef uint8_t kind
    while key < end:
        name = dom_get_string(&doc, key)
        kind = dom_get_kind(&doc, key + 1)
        if unlikely(mapper.key_filter[records_hash_key(name)] or name.data[0] == c'_'):
            break
        if unlikely(records_is_dotted_key(mapper, name)):
            break
        # With a branch for each kind, the next `key` has no data dependency on `kind`.
        if kind == STRING:
            key += 2
        elif likely(dom_is_number_kind(kind)):
            key += 3
        elif dom_is_container_kind(kind):
            break
        else:
            key += 2
    return key


cdef inline int _add_feature_key(RecordMapper* mapper, ByteSpan name) except -1 nogil:
    """Add `name` as a key. A leading `_` is doubled, which is how ujson escapes it."""
    cdef bint needs_escape = name.size and name.data[0] == c'_'
    cdef uint8_t* destination = tape_allocate_string(&mapper.tape, name.size + needs_escape)
    destination[0] = c'_'
    span_copy_padded(destination + needs_escape, name)
    destination[name.size + needs_escape] = 0
    return 0


cdef inline int _add_category_value(RecordMapper* mapper, Node value) except -1 nogil:
    cdef ByteSpan text
    records_format_category(mapper, value, &text)
    return tape_add_string(&mapper.tape, text)


cdef int _map_array_items(RecordMapper* mapper, Node array, MappingScope scope) except -1 nogil:
    """Map the items of `array`, which is at the current path. Returns whether it is a vector."""
    cdef const Document* doc = &mapper.event.doc
    cdef ArrayPosition position = ArrayPosition(
        enclosing_array=scope.enclosing_array, path_size=mapper.path.size, item_index=0
    )
    cdef Node end = dom_get_end(doc, array)
    cdef Node item = array + 1
    cdef Node next_item, container
    cdef uint8_t kind
    while dom_is_null(doc, item):
        item += 1
    cdef bint is_vector = not scope.flags and dom_is_number_kind(dom_get_kind(doc, item))
    scope.prefix_size = position.path_size + 1
    scope.enclosing_array = &position
    item = array + 1
    while item < end:
        kind = dom_get_kind(doc, item)
        next_item = dom_get_next(doc, item)
        if scope.flags & PATH_IS_NOT_FEATURE:
            if kind == OBJECT:
                records_map_members(mapper, item, scope)
            elif kind == ARRAY:
                mapper.path.size = position.path_size
                _map_array_items(mapper, item, scope)
        elif kind == OBJECT:
            records_add_anchor(mapper, item)
            container = tape_open_container(&mapper.tape, OBJECT)
            records_map_members(mapper, item, scope)
            tape_close_container(&mapper.tape, container)
        elif kind == NULL_VALUE:
            if is_vector:  # a 0 produces no feature either, but it occupies its position
                records_add_anchor(mapper, item)
                tape_add_number(&mapper.tape, INT64, 0)
        elif kind == ARRAY:
            error_raise_expected(
                mapper.event, item, "no array in an array (flatten it, or name it in drop=)"
            )
        elif kind == STRING:
            while dom_get_kind(doc, next_item) == STRING:
                next_item += 1
                position.item_index += 1
            records_copy_nodes(mapper, item, next_item)
        elif scope.flags & PATH_IS_CATEGORICAL:
            records_add_anchor(mapper, item)
            _add_category_value(mapper, item)
        elif dom_is_number_kind(kind):
            while dom_is_number_kind(dom_get_kind(doc, next_item)):
                next_item += 2
                position.item_index += 1
            records_copy_nodes(mapper, item, next_item)
        else:
            error_raise_expected(mapper.event, item, "no true or false in an array (write 1 and 0)")
        item = next_item
        position.item_index += 1
    return is_vector


cdef int _add_scalar_member(
    RecordMapper* mapper, Node key, ByteSpan name, uint32_t flags
) except -1 nogil:
    """Add the member at `key` under `name`, which is either its key or its full path."""
    cdef const Document* doc = &mapper.event.doc
    cdef uint8_t kind = dom_get_kind(doc, key + 1)
    cdef bint becomes_string = flags & PATH_IS_CATEGORICAL and kind != STRING
    if kind == NULL_VALUE:
        return 0
    if not becomes_string and name.size == dom_get_string(doc, key).size and name.data[0] != c'_':
        return records_copy_nodes(mapper, key, dom_get_next(doc, key + 1))
    records_add_anchor(mapper, key)
    _add_feature_key(mapper, name)
    if becomes_string or kind == STRING:
        return _add_category_value(mapper, key + 1)
    return records_copy_nodes(mapper, key + 1, dom_get_next(doc, key + 1))


cdef int _add_container_member(RecordMapper* mapper, Node key, MappingScope scope) except -1 nogil:
    """Add the object or array at `key` as a namespace, with the current path as its name."""
    cdef const Document* doc = &mapper.event.doc
    records_count_path_bytes(mapper)
    records_add_anchor(mapper, key)
    if scope.prefix_size or mapper.path.data[0] == c'_':
        _add_feature_key(mapper, records_get_path(mapper))
    else:
        buffer_append_u64(&mapper.tape.words, doc.tape.words[key])
    cdef Node container = tape_open_container(&mapper.tape, dom_get_kind(doc, key + 1))
    _map_container_contents(mapper, key + 1, scope)
    return tape_close_container(&mapper.tape, container)


cdef inline int _map_container_contents(
    RecordMapper* mapper, Node container, MappingScope scope
) except -1 nogil:
    if dom_get_kind(&mapper.event.doc, container) == ARRAY:
        return _map_array_items(mapper, container, scope)
    scope.prefix_size = mapper.path.size + 1
    return records_map_members(mapper, container, scope)


cdef int _defer_namespace_field(RecordMapper* mapper, Node key, MappingScope scope) except -1 nogil:
    """Append the current field to the list of its namespace, for `records_add_namespace`."""
    cdef MappedNamespace* target = scope.target_namespace
    cdef ByteSpan path = records_get_path(mapper)
    cdef uint32_t field_number = mapper.deferred_fields.size // sizeof(DeferredField) + 1
    records_count_path_bytes(mapper)
    cdef DeferredField* deferred = <DeferredField*>buffer_push(
        &mapper.deferred_fields, sizeof(DeferredField)
    )
    deferred[0] = DeferredField(
        next_field=0,
        flags=scope.flags,
        key=key,
        path_start=mapper.deferred_paths.size,
        path_size=path.size,
    )
    span_copy_padded(<uint8_t*>buffer_push(&mapper.deferred_paths, path.size), path)
    if target.first_field:
        _get_deferred_field(mapper, target.last_field).next_field = field_number
    else:
        target.first_field = field_number
    target.last_field = field_number
    return 0


cdef int _map_object_member(RecordMapper* mapper, Node key, MappingScope scope) except -1 nogil:
    cdef const Document* doc = &mapper.event.doc
    cdef ByteSpan name = dom_get_string(doc, key)
    cdef PathRule* rule = records_enter_key(mapper, scope.prefix_size, name)
    cdef uint32_t flags = rule.flags
    cdef uint32_t prefix_flags
    cdef uint8_t kind = dom_get_kind(doc, key + 1)
    cdef bint is_in_non_feature = scope.flags & PATH_IS_NOT_FEATURE
    rule.is_found = True
    cdef bint is_deselected = (
        scope.flags & PATH_IS_DESELECTED or drop_matches_key(mapper.event, key)
    )
    if unlikely(records_is_dotted_key(mapper, name)):
        prefix_flags = records_apply_prefix_rules(mapper, &scope)
        if not flags & PATH_IS_DROPPED:
            flags |= prefix_flags & PATH_IS_META
        is_in_non_feature |= scope.flags & PATH_IS_NOT_FEATURE
    if name.data[0] == c'_' and not (
        is_in_non_feature or flags & (PATH_IS_FEATURE | PATH_IS_NOT_FEATURE)
    ):
        flags |= PATH_IS_META | PATH_IS_NOT_FEATURE
    if unlikely(is_deselected):
        flags &= ~(PATH_IS_FEATURE | PATH_IS_META)
        flags |= PATH_IS_DESELECTED | PATH_IS_NOT_FEATURE
        mapper.is_tag_dropped |= rule == mapper.tag_rule
    if unlikely(flags & (PATH_IS_TIME | PATH_IS_ID)) and scope.enclosing_array == NULL:
        flags = records_set_identity(mapper, key + 1, flags)
    if scope.enclosing_array != NULL and not is_deselected and (
        flags & PATH_IS_EXTRACTED
        or rule.target_namespace != NULL
        or (scope.target_namespace != NULL and not is_in_non_feature)
        or (is_in_non_feature and flags & PATH_IS_FEATURE)
    ):
        error_raise_expected(
            mapper.event,
            key,
            "a field outside any array, since the mapping moves it out of its parent",
        )
    if flags & PATH_IS_EXTRACTED:
        if rule.extracted_value:
            error_raise_expected(mapper.event, key, "each label field and the tag at most once")
        rule.extracted_value = key + 1
    if flags & PATH_IS_META:
        records_store_meta(mapper, key + 1, flags, scope.enclosing_array)
    records_update_scope(&scope, rule, flags)

    if scope.flags & PATH_IS_NOT_FEATURE:
        if flags & PATH_CONTAINS_NAMED and dom_is_container_kind(kind):
            _map_container_contents(mapper, key + 1, scope)
        return 0
    if scope.target_namespace:
        if kind == OBJECT:
            return _map_container_contents(mapper, key + 1, scope)
        if kind == NULL_VALUE:
            return 0
        return _defer_namespace_field(mapper, key, scope)
    if rule.conflicting_namespace:
        rule.conflicting_namespace.has_name_conflict = True
    if dom_is_container_kind(kind):
        return _add_container_member(mapper, key, scope)
    if is_in_non_feature:  # its parent is not a namespace, so the name is the full path
        name = records_get_path(mapper)
    return _add_scalar_member(mapper, key, name, scope.flags)


cdef int records_map_members(RecordMapper* mapper, Node parent, MappingScope scope) except -1 nogil:
    """Map all members of the object `parent`."""
    cdef const Document* doc = &mapper.event.doc
    cdef Node key = parent + 1
    cdef Node end = dom_get_end(doc, parent)
    cdef Node mapped_key
    cdef Node dropped_key = 0 if drop_has_keys(mapper.event) else end
    while key < end:
        if scope.flags or scope.target_namespace:
            mapped_key = key
        else:
            if dropped_key < key:
                dropped_key = drop_find_next_member(mapper.event, parent, key, end)
            mapped_key = _skip_unmapped_members(mapper, key, dropped_key)
        if mapped_key > key:
            records_copy_nodes(mapper, key, mapped_key)
        if mapped_key == end:
            break
        _map_object_member(mapper, mapped_key, scope)
        key = dom_get_next(doc, mapped_key + 1)
    return 0


cdef inline DeferredField* _get_deferred_field(
    const RecordMapper* mapper, uint32_t field_number
) noexcept nogil:
    """Return the field with the 1-based `field_number`, or NULL for 0."""
    if not field_number:
        return NULL
    return <DeferredField*>mapper.deferred_fields.data + field_number - 1


cdef inline ByteSpan _get_deferred_path(
    const RecordMapper* mapper, const DeferredField* deferred
) noexcept nogil:
    return ByteSpan(mapper.deferred_paths.data + deferred.path_start, deferred.path_size)


cdef int records_add_namespace(RecordMapper* mapper, const MappedNamespace* target) except -1 nogil:
    """Add `"name": {scalars}`, or `"name": [{scalars}, items]` if any field is an array."""
    cdef const Document* doc = &mapper.event.doc
    cdef TapeBuilder* tape = &mapper.tape
    cdef const DeferredField* first = _get_deferred_field(mapper, target.first_field)
    cdef const DeferredField* deferred = first
    cdef Node wrapper = 0
    cdef Node array = 0
    cdef MappingScope scope
    cdef int vector_count = 0
    while deferred and not dom_is_array(doc, deferred.key + 1):
        deferred = _get_deferred_field(mapper, deferred.next_field)
    cdef bint has_array_field = deferred != NULL
    if target.has_name_conflict:  # jq and json.loads keep only one of two members with a name
        records_add_anchor(mapper, first.key)
        _add_feature_key(mapper, target.wrapper_name)
        wrapper = tape_open_container(tape, OBJECT)
    records_add_anchor(mapper, first.key)
    _add_feature_key(mapper, target.name)
    if has_array_field:
        array = tape_open_container(tape, ARRAY)

    cdef Node scalars = tape_open_container(tape, OBJECT)
    deferred = first
    while deferred:
        if not dom_is_array(doc, deferred.key + 1):
            _add_scalar_member(
                mapper, deferred.key, _get_deferred_path(mapper, deferred), deferred.flags
            )
        deferred = _get_deferred_field(mapper, deferred.next_field)
    if has_array_field and tape_get_next_node(tape) == scalars + 1:
        tape.words.size -= 8  # remove the empty object
    else:
        tape_close_container(tape, scalars)

    if has_array_field:
        deferred = first
        while deferred:
            if dom_is_array(doc, deferred.key + 1):
                records_enter_key(mapper, 0, _get_deferred_path(mapper, deferred))
                scope = records_make_scope(prefix_size=0, flags=deferred.flags)
                vector_count += _map_array_items(mapper, deferred.key + 1, scope)
                if vector_count > 1:
                    error_raise_expected(
                        mapper.event, deferred.key, "at most one vector in a namespace"
                    )
            deferred = _get_deferred_field(mapper, deferred.next_field)
        tape_close_container(tape, array)
    if wrapper:
        tape_close_container(tape, wrapper)
    return 0
