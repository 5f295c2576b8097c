# VW's text labels, which legacy JSON may also hold in `_label`.
#
# Each is translated to a ujson label object in `LabelState.translation_text`, so that
# walk/labels.pyx validates it like any other label.

from libc.stdint cimport uint8_t, uint32_t

from vwjson.core.json.shim cimport PARSE_OK


cdef int _raise_invalid_text(EventState* event) except -1 nogil:
    return error_raise(event, ERROR_LABEL, 0, <const char*>event.labels.schema.name.data)


cdef int _translate_number(EventState* event, ByteSpan word) except -1 nogil:
    # In the text format, VW reads "nan" as 0, so it is accepted only in JSON.
    if span_equals_ignore_case(word, "nan") and not event.doc.is_not_json:
        return buffer_append_cstring(&event.labels.translation_text, '"NaN"')
    if not number_write_as_json(&event.labels.translation_text, word):
        _raise_invalid_text(event)
    return 0


cdef int _translate_class(EventState* event, ByteSpan word) except -1 nogil:
    """Translate a class or an action: a number, or a name that VW maps to a number."""
    cdef Buffer* out = &event.labels.translation_text
    cdef uint32_t number
    if event.settings.class_names and (
        label_has_type(event, "multiclass") or label_has_type(event, "cs")
    ):
        number = word_table_find_slot(event.settings.class_names, word).number
        if not number:
            error_raise_expected(event, 0, "one of the names of --named_labels")
        return buffer_append_decimal(out, number)
    # In a multi-example event the number is only an identifier, and VW hashes any name.
    if (
        span_skip_digits(word, 0) < word.size
        and event.labels.schema.roles
        and (event_count_examples(event) > 1 or event.settings.format.spans_lines)
    ):
        if span_equals_cstring(word, "shared"):
            error_raise_expected(event, 0, '"shared" only on the context')
        if span_equals_cstring(word, "label") and label_has_type(event, "cs"):
            return buffer_append_byte(out, c'0')  # The example defines the features of a class.
        return buffer_append_decimal(out, hash_compute_name(word, 0, uses_strings_mode=True))
    return _translate_number(event, word)


cdef int _translate_fields(
    EventState* event, ByteSpan text, uint8_t separator, const LabelField* fields, int field_count
) except -1 nogil:
    """Assign the numbers in `a:b:c` or `a b c` to the leading `fields`, in order."""
    cdef Buffer* out = &event.labels.translation_text
    cdef int i = 0
    cdef ByteSpan word
    while text.size:
        if separator == c' ':
            word = span_pop_word(&text)
            if not word.size:
                break
        else:
            word = span_pop_field(&text, separator)
        if i == field_count:
            _raise_invalid_text(event)
        json_write_key(out, <const char*>fields[i].key.data)
        if fields[i].kind == INTEGER_FIELD:
            _translate_class(event, word)
        else:
            _translate_number(event, word)
        i += 1
    # VW's default probability applies only to the text format.
    if event.doc.is_not_json and i == 2 and field_count > 2:
        if span_equals_cstring(fields[i].key, "probability"):
            buffer_append_cstring(out, ',"probability":0')
    return 0


cdef int _translate_records(EventState* event, ByteSpan* text, const char* key) except -1 nogil:
    """Consume words of `text`, up to the keyword "chosen_action", as the list of records `key`."""
    cdef const LabelField* field = label_find_field(event, key)
    cdef Buffer* out = &event.labels.translation_text
    cdef ByteSpan remainder = text[0]
    cdef ByteSpan word = span_pop_word(&remainder)
    json_write_key(out, key)
    buffer_append_byte(out, c'[')
    while word.size and not span_equals_cstring(word, "chosen_action"):
        json_write_separator(out)
        buffer_append_byte(out, c'{')
        _translate_fields(event, word, c':', field.parts, field.part_count)
        buffer_append_byte(out, c'}')
        text[0] = remainder
        word = span_pop_word(&remainder)
    return buffer_append_byte(out, c']')


cdef int _translate_list(
    EventState* event, ByteSpan items, const char* key, bint uses_last_part
) except -1 nogil:
    """Translate the first or the last part of each item in `a:b,c:d` to the list `key`."""
    cdef Buffer* out = &event.labels.translation_text
    cdef ByteSpan item
    json_write_key(out, key)
    buffer_append_byte(out, c'[')
    while items.size:
        item = span_pop_field(&items, c',')
        if not item.size:
            continue
        while uses_last_part and span_count_byte(item, c':'):
            span_pop_field(&item, c':')
        json_write_separator(out)
        _translate_number(event, span_pop_field(&item, c':'))
    return buffer_append_byte(out, c']')


cdef int _translate_ccb_slot(EventState* event, ByteSpan* text) except -1 nogil:
    """Translate `ccb slot [action:cost:probability,action:probability,...] [included,...]`."""
    cdef ByteSpan chosen_item, other_items
    if not (
        span_equals_cstring(span_pop_word(text), "ccb")
        and span_equals_cstring(span_pop_word(text), "slot")
    ):
        _raise_invalid_text(event)
    cdef ByteSpan word = span_pop_word(text)
    while word.size:
        if span_count_byte(word, c':'):
            other_items = word
            chosen_item = span_pop_field(&other_items, c',')
            if (
                span_count_byte(chosen_item, c':') != 2
                or span_count_byte(other_items, c':') != span_count_byte(word, c',')
            ):
                _raise_invalid_text(event)
            span_pop_field(&chosen_item, c':')
            json_write_key(&event.labels.translation_text, "_label_cost")
            _translate_number(event, span_pop_field(&chosen_item, c':'))
            _translate_list(event, word, "_a", uses_last_part=False)
            _translate_list(event, word, "_p", uses_last_part=True)
        else:
            _translate_list(event, word, "_inc", uses_last_part=False)
        word = span_pop_word(text)
    return 0


cdef int _translate_slates(EventState* event, ByteSpan* text) except -1 nogil:
    """Translate `slates` with `shared [cost]`, `action slot` or `slot [action:probability,...]`."""
    span_pop_word(text)
    cdef ByteSpan role = span_pop_word(text)
    cdef ByteSpan word = span_pop_word(text)
    if not word.size:
        return 0
    if span_equals_cstring(role, "slot"):
        if span_count_byte(word, c':') != span_count_byte(word, c',') + 1:
            _raise_invalid_text(event)
        _translate_list(event, word, "_a", uses_last_part=False)
        return _translate_list(event, word, "_p", uses_last_part=True)
    if span_equals_cstring(role, "shared"):
        json_write_key(&event.labels.translation_text, "_label_cost")
    else:
        json_write_key(&event.labels.translation_text, "_slot_id")
    return _translate_number(event, word)


cdef int _translate_continuous(EventState* event, ByteSpan* text) except -1 nogil:
    """Translate `ca [action:cost:pdf_value] [pdf left:right:value ...] [chosen_action x]`."""
    if not span_equals_cstring(span_pop_word(text), "ca"):
        _raise_invalid_text(event)
    cdef ByteSpan word = span_pop_word(text)
    while word.size:
        if span_equals_cstring(word, "pdf"):
            _translate_records(event, text, "pdf")
        elif span_equals_cstring(word, "chosen_action"):
            json_write_key(&event.labels.translation_text, "chosen_action")
            _translate_number(event, span_pop_word(text))
        else:
            _translate_fields(event, word, c':', event.labels.schema.fields, field_count=3)
        word = span_pop_word(text)
    return 0


cdef int _translate_text_label(EventState* event, ByteSpan text) except -1 nogil:
    """Translate `text` in the syntax of the event's label type. Leftover words are an error."""
    cdef const LabelSchema* schema = event.labels.schema
    cdef ByteSpan type_name = schema.name
    cdef ByteSpan remainder = text
    cdef ByteSpan first_word = span_pop_word(&remainder)
    if span_equals_cstring(type_name, "simple") or span_equals_cstring(type_name, "multiclass"):
        return _translate_fields(event, text, c' ', schema.fields, schema.field_count)
    if span_equals_cstring(type_name, "multilabel") and not span_count_byte(first_word, c':'):
        _translate_list(event, span_pop_word(&text), "labels", uses_last_part=False)
    elif span_equals_cstring(type_name, "cs"):
        _translate_records(event, &text, "costs")
    elif span_equals_cstring(type_name, "cb_eval"):
        _translate_fields(event, span_pop_word(&text), c':', schema.fields, field_count=1)
        _translate_records(event, &text, "costs")
    elif span_starts_with(type_name, "cb"):
        if span_pop_word(&remainder).size:
            _translate_records(event, &text, "costs")
        else:
            _translate_fields(event, span_pop_word(&text), c':', schema.fields, field_count=3)
    elif span_equals_cstring(type_name, "ccb"):
        _translate_ccb_slot(event, &text)
    elif span_equals_cstring(type_name, "slates") and event.doc.is_not_json:
        _translate_slates(event, &text)
    elif span_equals_cstring(type_name, "continuous"):
        _translate_continuous(event, &text)
    if span_pop_word(&text).size:
        _raise_invalid_text(event)
    return 0


cdef int label_begin_translation(EventState* event, Node error_node) except -1 nogil:
    """Open a new ujson label object. Errors in it are reported at `error_node`."""
    event.labels.error_node = error_node
    event.labels.translation_text.size = 0
    return buffer_append_byte(&event.labels.translation_text, c'{')


cdef int label_set_from_translation(EventState* event, LabelBuilder* label) except -1 nogil:
    """Close and parse the object that `label_begin_translation` opened, and fill `label`."""
    cdef Buffer* text = &event.labels.translation_text
    cdef Document* doc = &event.labels.translation_doc
    buffer_append_byte(text, c'}')
    if dom_parse_document(doc, ByteSpan(text.data, text.size)) != PARSE_OK:
        error_raise_expected(event, 0, "a label")
    label_set_from_object(event, label, doc, ROOT_NODE)
    event.labels.error_node = 0
    return 0


cdef int label_set_from_text(
    EventState* event, LabelBuilder* label, ByteSpan text, Node error_node
) except -1 nogil:
    """Fill `label` from a label in VW's text syntax. Errors are reported at `error_node`."""
    label_begin_translation(event, error_node)
    _translate_text_label(event, text)
    return label_set_from_translation(event, label)


cdef ByteSpan label_strip_tag(const EventState* event, Node node) noexcept nogil:
    """Return a `_label` string without its tag: a last word that starts with a single quote."""
    cdef ByteSpan text = dom_get_string(&event.doc, node)
    cdef ByteSpan last_word = span_get_last_word(text)
    if not span_starts_with(last_word, "'"):
        return text
    if event.settings.class_names:
        if word_table_find_slot(event.settings.class_names, last_word).number:
            return text
    return ByteSpan(text.data, last_word.data - text.data)
