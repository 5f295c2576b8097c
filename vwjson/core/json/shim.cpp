#include "shim.h"

#include <algorithm>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "simdjson.h"

// This file and the two headers below use parts of simdjson that are not public. Before accepting
// another version, review its tape builder, and check that test_simdjson.py still passes.
static_assert(simdjson::SIMDJSON_VERSION_MAJOR == 5 && simdjson::SIMDJSON_VERSION_MINOR == 1,
              "vwjson needs simdjson 5.1, which pysimdjson 8.0 ships");

#include "short_numbers.h"
#include "short_strings.h"

#ifdef __GNUC__
// Otherwise GCC leaves a call of an empty destructor at every number of the tape builder.
#undef simdjson_never_inline
#define simdjson_never_inline inline __attribute__((noinline, flatten))
#endif

// From the pysimdjson wheel. Included, because setuptools refuses absolute source paths.
#include "simdjson.cpp"

namespace vwjson {

struct Dom {
  simdjson::dom::parser parser;
  const uint8_t *indexed_text;
};

Dom *dom_new() { return new (std::nothrow) Dom(); }

void dom_free(Dom *dom) { delete dom; }

ParseStatus dom_parse(Dom *dom, const uint8_t *text, size_t size, size_t max_depth, Tape *tape) {
  auto &parser = dom->parser;
  simdjson::error_code error = simdjson::SUCCESS;
  if (parser.max_depth() != max_depth) error = parser.allocate(parser.capacity(), max_depth);
  if (!error) error = parser.parse(text, size, false).error();
  if (error == simdjson::MEMALLOC || error == simdjson::CAPACITY) return PARSE_NO_MEMORY;
  tape->words = parser.doc.tape.get();
  tape->strings = parser.doc.string_buf.get();
  tape->tokens = parser.implementation->structural_indexes.get();
  tape->token_count = parser.implementation->n_structural_indexes;
  switch (error) {
    case simdjson::SUCCESS:
      return PARSE_OK;
    case simdjson::NUMBER_ERROR:
    case simdjson::BIGINT_ERROR:
      return PARSE_BAD_NUMBER;
    case simdjson::STRING_ERROR:
      return PARSE_BAD_STRING;
    case simdjson::DEPTH_ERROR:
      return PARSE_TOO_DEEP;
    default:
      return PARSE_BAD_SYNTAX;
  }
}

bool dom_build_index(Dom *dom, const uint8_t *text, size_t size, size_t max_depth) {
  auto &parser = dom->parser;
  if (parser.capacity() < size || parser.max_depth() != max_depth) {
    if (parser.allocate(std::max(2 * size, parser.capacity()), max_depth)) return false;
  }
  if (parser.doc.capacity() < size && parser.doc.allocate(2 * size)) return false;
  dom->indexed_text = text;
  return !parser.implementation->stage1(text, size, simdjson::stage1_mode::regular);
}

size_t dom_get_token_count(const Dom *dom) {
  return dom->parser.implementation->n_structural_indexes;
}

bool dom_parse_next(Dom *dom, size_t start, size_t end, Tape *tape) {
  auto &implementation = *dom->parser.implementation;
  const uint32_t *tokens = implementation.structural_indexes.get();
  size_t first_token = implementation.next_structural_index;
  if (first_token >= implementation.n_structural_indexes) return false;
  if (tokens[first_token] != start) return false;
  if (dom->indexed_text[start] != '{') return false;
  // Strings take at most 5/3 of their source size, so this is past those of earlier documents.
  auto &doc = dom->parser.doc;
  uint8_t *all_strings = doc.string_buf.release();
  doc.string_buf.reset(all_strings + 5 * start / 3);
  auto error = implementation.stage2_next(doc);
  const uint8_t *strings = doc.string_buf.release();
  doc.string_buf.reset(all_strings);
  if (error) return false;
  size_t count = implementation.next_structural_index - first_token;
  *tape = {doc.tape.get(), strings, tokens + first_token, count};
  return tokens[first_token + count - 1] == end - 1;
}

bool uses_avx512() { return simdjson::get_active_implementation()->name() == "icelake"; }

size_t json_minify(const uint8_t *text, size_t size, uint8_t *out) {
  size_t output_size = 0;
  auto error = simdjson::minify(reinterpret_cast<const char *>(text), size,
                                reinterpret_cast<char *>(out), output_size);
  return error ? 0 : output_size;
}

bool utf8_is_valid(const uint8_t *text, size_t size) {
  return simdjson::validate_utf8(reinterpret_cast<const char *>(text), size);
}

double json_parse_double(const uint8_t *start, const uint8_t *end) {
  return simdjson::internal::from_chars(reinterpret_cast<const char *>(start),
                                        reinterpret_cast<const char *>(end));
}

size_t json_format_double(double value, uint8_t *out) {
  char *start = reinterpret_cast<char *>(out);
  return simdjson::internal::to_chars(start, start + 32, value) - start;
}

void memory_advise_huge_pages([[maybe_unused]] void *data, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  // Advise whole pages, so that the mapping is not split and realloc can move it without a copy.
  uintptr_t start = reinterpret_cast<uintptr_t>(data) & ~uintptr_t(4095);
  madvise(reinterpret_cast<void *>(start), reinterpret_cast<uintptr_t>(data) + size - start,
          MADV_HUGEPAGE);
#endif
}

}  // namespace vwjson
