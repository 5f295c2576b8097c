# The numpy dtypes of the selection's structs. They are functions, because numpy is imported lazily.

from vwjson.lazy import np


cdef class _DtypeBuilder:
    """Builds a structured dtype from the addresses and sizes of the fields of one struct value."""

    cdef const char* base_address
    cdef dict specification

    @staticmethod
    cdef _DtypeBuilder create(const void* record, size_t record_size):
        cdef _DtypeBuilder builder = _DtypeBuilder()
        builder.base_address = <const char*>record
        builder.specification = {
            "names": [], "formats": [], "offsets": [], "itemsize": record_size
        }
        return builder

    cdef int add_field(self, str name, str type_code, const void* address, size_t size) except -1:
        """`type_code` is numpy's: "i", "u", "f", or "S" for bytes."""
        self.specification["names"].append(name)
        self.specification["formats"].append(f"{type_code}{size}")
        self.specification["offsets"].append(<const char*>address - self.base_address)
        return 0

    cdef object build_dtype(self):
        return np.dtype(self.specification)


def get_line_record_dtype():
    """Return the dtype of `Parser.take_line_records`, except in a reward scan."""
    cdef LineRecord record
    cdef _DtypeBuilder builder = _DtypeBuilder.create(&record, sizeof(record))
    builder.add_field("id", "S", &record.id, sizeof(record.id))
    builder.add_field("time", "i", &record.time, sizeof(record.time))
    builder.add_field("line", "i", &record.line, sizeof(record.line))
    builder.add_field("position", "u", &record.position, sizeof(record.position))
    builder.add_field("content_hash", "u", &record.content_hash, sizeof(record.content_hash))
    builder.add_field("kind", "u", &record.kind, sizeof(record.kind))
    builder.add_field("is_duplicate", "u", &record.is_duplicate, sizeof(record.is_duplicate))
    builder.add_field("is_conflict", "u", &record.is_conflict, sizeof(record.is_conflict))
    builder.add_field("is_unsampled", "u", &record.is_unsampled, sizeof(record.is_unsampled))
    return builder.build_dtype()


def get_scan_record_dtype():
    """Return the dtype of `Parser.take_line_records` in a reward scan."""
    cdef ScanRecord record
    cdef _DtypeBuilder builder = _DtypeBuilder.create(&record, sizeof(record))
    builder.add_field("key", "S", &record.key, sizeof(record.key))
    builder.add_field("event_key", "S", &record.event_key, sizeof(record.event_key))
    builder.add_field("line_key", "S", &record.line_key, sizeof(record.line_key))
    builder.add_field("time", "i", &record.time, sizeof(record.time))
    builder.add_field("value", "f", &record.value, sizeof(record.value))
    builder.add_field("kind", "i", &record.kind, sizeof(record.kind))
    builder.add_field(
        "is_first_in_line", "i", &record.is_first_in_line, sizeof(record.is_first_in_line)
    )
    builder.add_field("line_kind", "i", &record.line_kind, sizeof(record.line_kind))
    return builder.build_dtype()


def get_reward_row_dtype():
    """Return the dtype of the rows of `SelectionConfig.reward_table`."""
    cdef RewardRow row
    cdef _DtypeBuilder builder = _DtypeBuilder.create(&row, sizeof(row))
    builder.add_field("key", "S", &row.key, sizeof(row.key))
    builder.add_field("time", "i", &row.time, sizeof(row.time))
    builder.add_field("value", "f", &row.value, sizeof(row.value))
    builder.add_field("order", "i", &row.order, sizeof(row.order))
    builder.add_field("running_sum", "f", &row.running_sum, sizeof(row.running_sum))
    builder.add_field("running_minimum", "f", &row.running_minimum, sizeof(row.running_minimum))
    builder.add_field("running_maximum", "f", &row.running_maximum, sizeof(row.running_maximum))
    builder.add_field("running_checksum", "u", &row.running_checksum, sizeof(row.running_checksum))
    builder.add_field("event_count", "u", &row.event_count, sizeof(row.event_count))
    builder.add_field("kind", "u", &row.kind, sizeof(row.kind))
    return builder.build_dtype()
