# The compiled form of a `SelectionConfig`, and the state of applying it to one block.

cimport cython
from libc.math cimport NAN
from libc.stdint cimport INT64_MIN, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

cdef enum RewardFunction:
    REWARD_FUNCTION_NONE  # rewards are not joined
    REWARD_FUNCTION_EARLIEST
    REWARD_FUNCTION_SUM
    REWARD_FUNCTION_AVERAGE
    REWARD_FUNCTION_MIN
    REWARD_FUNCTION_MAX

cdef enum:
    LISTED_EVENT_COUNT = 2000  # enough to suggest a name; listing all fields is slow

cdef tuple REWARD_FUNCTION_NAMES = (None, "earliest", "sum", "average", "min", "max")


cdef struct RewardRow:
    # A row of the table that filters/reward_join.py builds, which is sorted by `key` and `time`.
    # See also `get_reward_row_dtype`.
    Fingerprint key
    int64_t time  # INT64_MIN in a status row, which is not a reward
    double value
    int64_t order  # the reward's index in the input
    # Totals over the key's rewards, up to and including this one.
    double running_sum, running_minimum, running_maximum
    uint32_t running_checksum
    uint16_t event_count  # the number of events that have the key; it saturates
    uint16_t kind  # a ScanRecordKind or a LineKind


cdef struct Selection:
    # Settings
    int64_t since, until
    bint has_time_range, requires_time
    bint has_sample
    uint64_t sample_start, sample_stop  # the half-open range of the key's 32-bit hash
    bint has_sample_key
    bint requires_sample_key  # if not, an event without one is sampled by its EventId
    bint has_ordinals  # if not, an event without a key cannot be sampled
    bint has_where
    const LabelSchema* only_schema  # or NULL
    RewardFunction reward_function
    double default_reward  # or NaN
    int64_t reward_window  # in microseconds, or NO_TIME
    bint filters_rewards  # whether `reward_rows` has the LineKind of each EventId, and no rewards
    const RewardRow* reward_rows
    size_t reward_row_count
    FieldMatcher* fields  # or NULL
    bint records_lines  # whether to fill `line_records` with every line, its id and its time
    bint translates_to_ujson  # whether each event is first written as ujson, since it has no DOM

    # State
    EventState* source_event  # parses the event with migration's settings, to write that ujson
    bint is_parsing_source  # whether an error belongs to `source_event`
    bint is_translated  # whether the block's event was parsed from `translation`
    size_t event_count  # in the block so far, selected or not; the next event's ordinal in it
    size_t identified_count  # those of them that have an EventId
    size_t listed_event_budget  # for how many more events the names of all fields are listed
    Buffer line_records  # the block's LineRecord structs; ScanRecord structs in a reward scan
    Buffer key  # the serialized id that is being hashed
    Buffer translation, scratch
    Buffer late_rewards  # the RewardSummary structs of the current target
    Buffer joined_entries  # the current event's new items of `o`, each with a leading comma
    Buffer logged_labels  # its new items of `BeforeJoin`, likewise
    Document doc  # the label or metadata that is being edited


@cython.final
cdef class Selector:
    """Owns the `Selection` of one parser."""

    cdef Selection selection
    cdef readonly CompiledFields fields  # or None
    cdef const uint8_t[::1] reward_table

    def __cinit__(self, config):
        cdef Selection* selection = &self.selection
        selection.since, selection.until = config.time_range or (INT64_MIN, NO_TIME)
        selection.has_time_range = config.time_range is not None
        selection.requires_time = (
            selection.has_time_range or config.reward_window_microseconds is not None
        )
        selection.has_sample = config.sample_range is not None
        if selection.has_sample:
            selection.sample_start, selection.sample_stop = config.sample_range
        selection.requires_sample_key = config.requires_sample_key
        selection.has_ordinals = config.has_ordinals
        selection.records_lines = config.records_lines
        selection.translates_to_ujson = config.translates_to_ujson
        self._configure_rewards(config)
        self._configure_fields(config)

    cdef int _configure_rewards(self, config) except -1:
        cdef Selection* selection = &self.selection
        cdef int function_index = REWARD_FUNCTION_NAMES.index(config.reward_function)
        selection.reward_function = <RewardFunction>function_index
        selection.default_reward = NAN
        if config.default_reward is not None:
            selection.default_reward = config.default_reward
        selection.reward_window = NO_TIME
        if config.reward_window_microseconds is not None:
            selection.reward_window = config.reward_window_microseconds
        selection.filters_rewards = config.filters_rewards
        if config.reward_table is not None and len(config.reward_table):
            self.reward_table = config.reward_table
            selection.reward_rows = <const RewardRow*>&self.reward_table[0]
            selection.reward_row_count = self.reward_table.shape[0] // sizeof(RewardRow)
        return 0

    cdef int _configure_fields(self, config) except -1:
        cdef Selection* selection = &self.selection
        cdef const NamedField* reference
        if not config.field_references:
            return 0
        self.fields = CompiledFields(config.field_references)
        selection.fields = &self.fields.matcher
        if config.lists_field_names:
            selection.listed_event_budget = LISTED_EVENT_COUNT
        for reference in selection.fields.references[:selection.fields.reference_count]:
            selection.has_sample_key |= reference.use == FIELD_SAMPLE_KEY
            selection.has_where |= reference.use == FIELD_WHERE
        return 0

    @property
    def event_count(self):
        """The block's events, including those that are skipped or that the selection excludes."""
        return self.selection.event_count

    @property
    def identified_count(self):
        """How many of `event_count` have an EventId."""
        return self.selection.identified_count

    def __dealloc__(self):
        buffer_free(&self.selection.line_records)
        buffer_free(&self.selection.key)
        buffer_free(&self.selection.translation)
        buffer_free(&self.selection.scratch)
        buffer_free(&self.selection.late_rewards)
        buffer_free(&self.selection.joined_entries)
        buffer_free(&self.selection.logged_labels)
        dom_free_document(&self.selection.doc)
