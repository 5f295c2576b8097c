# Distinguishing DSJSON from the other JSON formats, and recognizing DSJSON checkpoints.
#
# The formats overlap. The root of a DSJSON line holds metadata, whereas the root of the other
# formats holds features, so misdetection would silently turn one into the other.

from libc.string cimport memset

from vwjson.core.json.shim cimport PARSE_OK, utf8_is_valid

cdef enum:
    # Thresholds for the sum of the scores of the root's keys.
    SCORE_LIKELY = 2
    SCORE_CERTAIN = 3


cdef struct DsjsonEvidence:
    # A summary of the root's keys. Keys whose value is null are ignored.
    Node context  # The object "c".
    bint has_event_id
    bint has_plain_label  # `_label`, which DSJSON logs do not use.
    int envelope_score  # For the keys that DSJSON writes next to a context.
    int reward_score  # For the keys of a late reward.
    int feature_key_count  # Keys other than "c" that the other formats read as features.
    int unknown_key_count  # Those feature keys that DSJSON does not define.
    bint has_unknown_object  # Whether an unknown key would be a namespace.


cdef int _score_envelope_key(ByteSpan name, int value_kind) noexcept nogil:
    if name.size == 1:
        return value_kind == ARRAY and name.data[0] in b"apo"
    if (
        span_equals_cstring(name, "EventId")
        or span_equals_cstring(name, "VWState")
        or span_equals_cstring(name, "_outcomes")
    ):
        return SCORE_CERTAIN
    if (
        span_equals_cstring(name, "Timestamp")
        or span_equals_cstring(name, "_label_ca")
        or span_equals_cstring(name, "_skipLearn")
    ):
        return SCORE_LIKELY
    if (
        span_equals_cstring(name, "Version")
        or span_equals_cstring(name, "pdrop")
        or span_equals_cstring(name, "pdf")
        or span_equals_cstring(name, "DeferredAction")
    ):
        return 1
    return 0


cdef int _score_reward_key(ByteSpan name) noexcept nogil:
    if (
        span_equals_cstring(name, "RewardValue")
        or span_equals_cstring(name, "Observations")
        or span_equals_cstring(name, "ActionTaken")
    ):
        return SCORE_CERTAIN
    if span_equals_cstring(name, "v") or span_equals_cstring(name, "EnqueuedTimeUtc"):
        return SCORE_LIKELY
    return 0


cdef DsjsonEvidence _collect_evidence(const Document* doc) noexcept nogil:
    cdef DsjsonEvidence evidence
    cdef Node key = ROOT_NODE + 1
    cdef ByteSpan name
    cdef int kind, envelope_score, reward_score
    memset(&evidence, 0, sizeof(DsjsonEvidence))
    while key < dom_get_end(doc, ROOT_NODE):
        name = dom_get_string(doc, key)
        kind = dom_get_kind(doc, key + 1)
        if kind == OBJECT and span_equals_cstring(name, "c"):
            evidence.context = key + 1
        elif kind != NULL_VALUE:
            envelope_score = _score_envelope_key(name, kind)
            reward_score = _score_reward_key(name)
            evidence.envelope_score += envelope_score
            evidence.reward_score += reward_score
            evidence.has_event_id |= span_equals_cstring(name, "EventId")
            evidence.has_plain_label |= span_equals_cstring(name, "_label")
            if name.data[0] != c'_' or span_equals_cstring(name, "_text"):
                evidence.feature_key_count += 1
                if not (envelope_score or reward_score):
                    evidence.unknown_key_count += 1
                    evidence.has_unknown_object |= kind == OBJECT
        key = dom_get_next(doc, key + 1)
    return evidence


cdef bint _may_be_dsjson(const Document* doc) noexcept nogil:
    """Return whether the root has "c" or "EventId". This avoids scoring most lines."""
    cdef Node key = ROOT_NODE + 1
    cdef ByteSpan name
    while key < dom_get_end(doc, ROOT_NODE):
        name = dom_get_string(doc, key)
        if span_equals_cstring(name, "c") or span_equals_cstring(name, "EventId"):
            return True
        key = dom_get_next(doc, key + 1)
    return False


cdef int detect_score_dsjson(const Document* doc) noexcept nogil:
    """Score the root as a DSJSON event if it has a context, and otherwise as a late reward."""
    if not _may_be_dsjson(doc):
        return 0
    cdef DsjsonEvidence evidence = _collect_evidence(doc)
    if evidence.context:
        return evidence.envelope_score
    if evidence.has_event_id and not evidence.has_unknown_object:
        return evidence.reward_score
    return 0


cdef int detect_reject_dsjson(EventState* event) except -1 nogil:
    """Reject the event if it appears to be DSJSON.

    Call this for a root that was read as features and has no label specific to its format.
    """
    cdef int score = detect_score_dsjson(&event.doc)
    if score >= SCORE_CERTAIN:
        error_raise(event, ERROR_FORMAT, 0, "dsjson")
    if score >= SCORE_LIKELY and not event.settings.is_format_explicit:
        error_raise(event, ERROR_AMBIGUOUS, 0, "dsjson")
    return 0


cdef int detect_reject_legacy_event(EventState* event) except -1 nogil:
    """Reject a DSJSON line without actions if its "c" could be a legacy JSON namespace."""
    cdef DsjsonEvidence evidence = _collect_evidence(&event.doc)
    cdef bint has_legacy_keys = evidence.feature_key_count or evidence.has_plain_label
    if evidence.unknown_key_count or (has_legacy_keys and evidence.envelope_score < SCORE_CERTAIN):
        error_raise(event, ERROR_AMBIGUOUS, 0, "json")
    return 0


cdef int detect_validate_late_reward(EventState* event) except -1 nogil:
    """Reject a DSJSON line without a context, unless it has the keys of a late reward."""
    cdef DsjsonEvidence evidence = _collect_evidence(&event.doc)
    cdef bint is_certain = evidence.reward_score >= SCORE_CERTAIN
    cdef bint has_unknown_keys = evidence.unknown_key_count > 0
    if not is_certain:
        if not evidence.has_event_id or (has_unknown_keys and not evidence.reward_score):
            error_raise(event, ERROR_FORMAT, 0, "json")
    if event.settings.is_format_explicit:
        return 0
    if evidence.has_unknown_object or (
        has_unknown_keys and not (is_certain and evidence.has_event_id)
    ):
        error_raise(event, ERROR_AMBIGUOUS, 0, "json")
    return 0


cdef bint detect_is_plain_checkpoint(ByteSpan line) noexcept nogil:
    """Match bracketed text that is not JSON, such as `[CHECKPOINT INFO LINE]`."""
    cdef size_t i
    if line.size < 3 or line.data[0] != c'[' or line.data[line.size - 1] != c']':
        return False
    for i in range(1, line.size - 1):
        if line.data[i] in b"[]{}":
            return False
    cdef bint starts_with_letter = c'a' <= line.data[1] | 32 <= c'z'
    return starts_with_letter and utf8_is_valid(line.data, line.size)


cdef bint detect_is_json_checkpoint(const Document* doc) noexcept nogil:
    """Match an array of flat stream positions, such as `[{"shard": 0, "position": 4096}]`."""
    cdef Node entry = ROOT_NODE + 1
    cdef Node key
    cdef ByteSpan name
    if dom_get_kind(doc, ROOT_NODE) != ARRAY:
        return False
    while entry < dom_get_end(doc, ROOT_NODE):
        if dom_get_kind(doc, entry) != OBJECT:
            return False
        key = entry + 1
        while key < dom_get_end(doc, entry):
            name = dom_get_string(doc, key)
            if dom_is_container_kind(dom_get_kind(doc, key + 1)) or name.data[0] == c'_':
                return False
            if span_equals_cstring(name, "EventId"):
                return False
            key = dom_get_next(doc, key + 1)
        entry = dom_get_next(doc, entry)
    return True


cdef int detect_is_checkpoint_text(Document* doc, ByteSpan line) except -1 nogil:
    """Return whether `line` is a checkpoint of either kind. May overwrite `doc`."""
    return detect_is_plain_checkpoint(line) or (
        dom_parse_document(doc, line) == PARSE_OK and detect_is_json_checkpoint(doc)
    )


def is_checkpoint(bytes line not None):
    """Return whether the DSJSON reader treats `line` as a checkpoint."""
    cdef Document doc
    padded = line + bytes(PADDING_BYTES)
    memset(&doc, 0, sizeof(Document))
    try:
        return bool(detect_is_checkpoint_text(&doc, ByteSpan(padded, len(line))))
    finally:
        dom_free_document(&doc)
