# VW's JSON formats by name. The package vwjson.formats has the Python side of each entry.
#
# In ujson, metadata is `_meta_X`. In legacy JSON and DSJSON, it is any `_X` that VW ignores.


cdef Format ujson_make_format() noexcept nogil:
    return Format(
        read=ujson_read_event,
        read_text=NULL,
        write_features=NULL,
        meta_prefix_size=6,
        root_meta_prefix_size=6,
        labels_declare_type=True,
        supports_name_escapes=True,
        has_envelope=False,
        has_plain_keys=False,
        spans_lines=False,
        accepts_nan=False,
        allows_lone_surrogates=True,
        settings=NULL,
    )


cdef Format _make_legacy_format() noexcept nogil:
    return Format(
        read=legacy_read_event,
        read_text=NULL,
        write_features=NULL,
        meta_prefix_size=1,
        root_meta_prefix_size=1,
        labels_declare_type=False,
        supports_name_escapes=False,
        has_envelope=False,
        has_plain_keys=False,
        spans_lines=False,
        accepts_nan=False,
        allows_lone_surrogates=True,
        settings=NULL,
    )


cdef Format _make_dsjson_format() noexcept nogil:
    cdef Format format = _make_legacy_format()
    format.read = dsjson_read_event
    format.read_text = dsjson_read_plain_checkpoint
    format.has_envelope = True
    format.root_meta_prefix_size = 0  # The envelope's keys have no prefix.
    return format


cdef CompiledFormat _wrap_format(Format format):
    cdef CompiledFormat compiled_format = CompiledFormat()
    compiled_format.format = format
    return compiled_format


COMPILED_FORMATS = {
    "ujson": _wrap_format(ujson_make_format()),
    "json": _wrap_format(_make_legacy_format()),
    "dsjson": _wrap_format(_make_dsjson_format()),
}
