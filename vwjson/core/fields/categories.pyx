# The text of a value as a category, by which ids and listed values are compared.

from libc.math cimport fabs
from libc.stdint cimport int64_t

from vwjson.core.json.shim cimport json_parse_double

cdef double EXACT_DOUBLE_INTEGER_LIMIT = 2.0 ** 53


cdef inline bint category_is_exact_integer(double number) noexcept nogil:
    return fabs(number) < EXACT_DOUBLE_INTEGER_LIMIT and number == <int64_t>number


cdef int category_write_node(EventState* event, Buffer* output, Node value) except -1 nogil:
    """Format a value that is no string. An integral value has the same text whatever its type."""
    cdef Document* doc = &event.doc
    cdef ByteSpan digits
    if dom_get_kind(doc, value) != DOUBLE:
        return json_write_value(output, doc, value, True)
    cdef double number = dom_get_double(doc, value)
    if category_is_exact_integer(number):
        return json_write_int64(output, <int64_t>number)
    if fabs(number) < EXACT_DOUBLE_INTEGER_LIMIT:
        return json_write_value(output, doc, value, True)
    if not doc.is_built:  # an integer that exceeds 64 bits is a DOUBLE on the tape
        digits = ByteSpan(doc.token_base + dom_get_token(doc, value)[0], 0)
        digits.size = json_get_number_size(span_skip(doc.text, digits.data - doc.text.data))
        if span_skip_digits(digits, 1) == digits.size:
            return buffer_append(output, digits.data, digits.size)
    return error_raise_expected(
        event, value, "an integer or a string, since a float of 2**53 or more loses its last digits"
    )


cdef int category_write_vw_number(Buffer* output, ByteSpan text) except -1 nogil:
    """Format a number of VW's text as `category_write_node` formats the same number in JSON."""
    cdef size_t start = output.size
    if not number_write_as_json(output, text):
        output.size = start
        return buffer_append_byte(output, c'0')  # as VW reads it
    cdef ByteSpan json_text = ByteSpan(output.data + start, output.size - start)
    cdef bint is_integer = span_skip_digits(json_text, 1) == json_text.size
    if is_integer and not span_equals_cstring(json_text, "-0"):
        return 0
    cdef double number = json_parse_double(json_text.data, json_text.data + json_text.size)
    output.size = start
    if category_is_exact_integer(number):
        return json_write_int64(output, <int64_t>number)
    return json_write_number(output, number)
