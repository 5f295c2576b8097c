# The reasons for rejecting a line. scan/execution/error_messages.py formats them as messages.

cdef enum ErrorCode:
    # Each comment gives the content of `EventError.detail` for that code.
    ERROR_SYNTAX  # "surrogate" for a lone surrogate outside metadata; otherwise empty
    ERROR_DEPTH  # empty
    ERROR_LENGTH  # empty
    ERROR_SIZE  # the items whose count exceeds `limit`
    ERROR_RULE  # what was expected
    ERROR_CHOICE  # what was expected, as a list of the accepted words
    ERROR_LABEL  # the label type for which a text label is invalid
    ERROR_FIELD  # empty; ujson has no such special field
    ERROR_RANGE  # the items that a 0-based index refers to; there are `limit` of them
    ERROR_POSITION  # the same, for a 1-based position
    ERROR_TYPE  # the label type that was found
    ERROR_FORMAT  # the format that the line is in
    ERROR_AMBIGUOUS  # the other format that the line also matches
    ERROR_MISSING  # what was expected and is absent

# Indexed by `ErrorCode`.
ERROR_CODE_NAMES = (
    "syntax", "depth", "length", "size", "rule", "choice", "label", "field", "range", "position",
    "type", "format", "ambiguous", "lack",
)


cdef struct EventError:
    ErrorCode code
    size_t offset  # in bytes, from the start of the event's text
    const char* detail
    size_t limit
