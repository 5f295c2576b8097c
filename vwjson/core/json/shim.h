// The parts of simdjson and of C++ that the core needs, as plain functions.
#pragma once
#include <cstddef>
#include <cstdint>
#include <exception>

namespace vwjson {

struct Dom;

// The number of simdjson's kernels that use each of our overrides. If simdjson renamed the function
// that it calls, an override would silently go unused. Each override is a template, so it is
// instantiated only if it is called, and only then does its `USE_COUNTER` increment the count.
inline int number_override_count = 0, string_override_count = 0;
template <int &count, typename Kernel>
inline const int USE_COUNTER = ++count;

// A parsed document, valid until its Dom parses another.
struct Tape {
  const uint64_t *words;
  const uint8_t *strings;
  const uint32_t *tokens;  // The byte offset of each token.
  size_t token_count;
};

enum ParseStatus {
  PARSE_OK,
  PARSE_BAD_SYNTAX,
  PARSE_BAD_NUMBER,
  PARSE_BAD_STRING,
  PARSE_TOO_DEEP,
  PARSE_NO_MEMORY,
};

Dom *dom_new();
void dom_free(Dom *dom);
// After PARSE_BAD_NUMBER or PARSE_BAD_STRING the tokens are still valid.
ParseStatus dom_parse(Dom *dom, const uint8_t *text, size_t size, size_t max_depth, Tape *tape);
// Tokenizes many lines in one pass, which amortizes the setup cost over short lines. A newline
// must follow `text`. Without this, reading takes up to 1.3x as long.
bool dom_build_index(Dom *dom, const uint8_t *text, size_t size, size_t max_depth);
// Returns the number of tokens that the last `dom_build_index` found.
size_t dom_get_token_count(const Dom *dom);
// Parses the next document of the indexed text, if it is an object from `start` to `end` exactly.
// Its token offsets are relative to the indexed text. A failure or a `dom_parse` invalidates the
// index. Pointers to the strings of the text's earlier documents remain valid.
bool dom_parse_next(Dom *dom, size_t start, size_t end, Tape *tape);
// Whether simdjson uses AVX-512. It avoids it on the early CPUs that AVX-512 slows down.
bool uses_avx512();
size_t json_minify(const uint8_t *text, size_t size, uint8_t *out);
bool utf8_is_valid(const uint8_t *text, size_t size);
double json_parse_double(const uint8_t *start, const uint8_t *end);
// Writes at most 32 bytes.
size_t json_format_double(double value, uint8_t *out);
void memory_advise_huge_pages(void *data, size_t size);

// An invalid event unwinds the walk with a C++ exception, so that valid events need no checks of
// return values and invalid ones need no GIL. The unwound frames must hold only plain structs.
struct UnwindException {};
const int UNWOUND = 1;

// A thread's first exception allocates memory, and glibc aborts if that fails. This allocates it
// in advance.
inline void unwind_prepare_thread() {
  [[maybe_unused]] volatile int count = std::uncaught_exceptions();
}

[[noreturn]] inline void unwind_throw() { throw UnwindException(); }

// Returns the result of `function(state)`, or UNWOUND if that calls `unwind_throw`.
inline int unwind_try_call(int (*function)(void *), void *state) {
  try {
    return function(state);
  } catch (const UnwindException &) {
    return UNWOUND;
  }
}

}  // namespace vwjson
