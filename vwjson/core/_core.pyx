# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False, auto_pickle=False
"""The compiled core: one extension, so that functions are inlined across files.

Each included file may use only the files that precede it. A test enforces that order.
"""

# Buffers and byte spans
include "base/buffer.pyx"
include "base/zero_fill.pyx"
include "base/bitmap.pyx"
include "base/byte_span.pyx"
include "base/word_table.pyx"
include "base/scalars.pyx"
include "base/span_splitting.pyx"

# JSON, through simdjson
include "json/document.pyx"
include "json/lexing.pyx"
include "json/tokens.pyx"
include "json/surrogates.pyx"
include "json/loading.pyx"
include "json/writing.pyx"
include "json/vw_numbers.pyx"
include "json/copying.pyx"
include "json/scanner.pyx"
include "json/paths.pyx"

# The columns of a batch
include "columns/label_schema.pyx"
include "columns/store.pyx"
include "columns/pool.pyx"
include "columns/columns.pyx"
include "columns/label_columns.pyx"
include "columns/meta_columns.pyx"
include "columns/compare.pyx"

# Converting one event to columns, shared by all formats
include "walk/hash.pyx"
include "walk/error_codes.pyx"
include "fields/state.pyx"
include "walk/event.pyx"
include "walk/errors.pyx"
include "walk/emit.pyx"
include "fields/paths.pyx"
include "fields/drop.pyx"
include "walk/features.pyx"
include "walk/labels.pyx"
include "walk/meta.pyx"
include "walk/warnings.pyx"
include "walk/surrogates.pyx"

# Finding the fields that a selection names, and with that, parsing one event
include "select/times.pyx"
include "select/ids.pyx"
include "fields/categories.pyx"
include "fields/spellings.pyx"
include "fields/matching.pyx"
include "fields/values.pyx"
include "fields/scan.pyx"
include "fields/text.pyx"
include "fields/compiled.pyx"
include "walk/parse.pyx"

# VW's JSON formats
include "formats/detection.pyx"
include "formats/cb_as_ccb.pyx"
include "formats/ujson.pyx"
include "formats/text_labels.pyx"
include "formats/legacy_keys.pyx"
include "formats/continuous.pyx"
include "formats/outcomes.pyx"
include "formats/legacy_labels.pyx"
include "formats/legacy.pyx"
include "formats/dsjson.pyx"
include "formats/registry.pyx"

# VW's text format
include "text/cursor.pyx"
include "text/lines.pyx"
include "text/numbers.pyx"
include "text/tokens.pyx"
include "text/fast_path.pyx"
include "text/labels.pyx"
include "text/to_ujson.pyx"
include "text/format.pyx"

# Plain records, and the rows of tables
include "records/tape.pyx"
include "records/mapping.pyx"
include "records/values.pyx"
include "records/identity.pyx"
include "records/features.pyx"
include "records/labels.pyx"
include "records/format.pyx"
include "records/rows.pyx"

# GATE's format
include "gate/export.pyx"
include "gate/instances.pyx"
include "gate/indices.pyx"
include "gate/arrays.pyx"
include "gate/format.pyx"

# Rewriting an event in another format
include "rewrite/to_ujson.pyx"
include "rewrite/envelope.pyx"
include "rewrite/to_dsjson_labels.pyx"
include "rewrite/to_dsjson.pyx"
include "rewrite/verification.pyx"
include "rewrite/line_hashes.pyx"

# Selecting events, and joining their rewards
include "select/seen_ids.pyx"
include "select/selector.pyx"
include "select/keys.pyx"
include "select/sampling.pyx"
include "select/filters.pyx"
include "rewards/reward_scan.pyx"
include "select/dtypes.pyx"
include "rewards/reward_table.pyx"
include "rewards/late_rewards.pyx"
include "rewards/reward_targets.pyx"
include "rewards/logged_rewards.pyx"
include "rewards/reward_edits.pyx"
include "rewards/reward_join.pyx"

# Parsing blocks of events
include "blocks/state.pyx"
include "blocks/selection.pyx"
include "blocks/removal.pyx"
include "blocks/events.pyx"
include "blocks/block.pyx"
include "blocks/parser.pyx"

# Reading stored batches
include "stored/arrays.pyx"
include "stored/checksums.pyx"
include "stored/labels.pyx"
include "stored/events.pyx"

# Consumers of finished columns: statistics, matrices, and VW's cache and text
include "stats/fingerprint.pyx"
include "stats/sample.pyx"
include "stats/name_counter.pyx"
include "stats/count_table.pyx"
include "stats/block_features.pyx"
include "stats/feature_totals.pyx"
include "matrix/keys.pyx"
include "matrix/members.pyx"
include "matrix/row_sort.pyx"
include "matrix/weights.pyx"
include "matrix/tracer.pyx"
include "matrix/builder.pyx"
include "matrix/fields.pyx"
include "vw/export.pyx"
include "vw/labels.pyx"
include "vw/cache.pyx"
include "vw/text_labels.pyx"
include "vw/text.pyx"
include "vw/events.pyx"
