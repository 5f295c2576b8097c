// A fast path for short numbers in simdjson's DOM, with no branch on their sign or length.
//
// simdjson parses one digit at a time, and mispredicts a branch in nearly every number. Its tape
// builder calls a template, `parse_number`, so an overload that is declared before its source takes
// precedence. Exponents, very long numbers and all errors fall back to the template.
// Without this, reading takes up to 1.25x as long, and 1.8x for dense vectors.
#pragma once
#include "simdjson.h"

#if SIMDJSON_IS_X86_64 && defined(__GNUC__)
#include <immintrin.h>
// Only simdjson's kernels for CPUs that have these features call this code.
#define VWJSON_BMI __attribute__((target("sse4.1,bmi"), always_inline)) inline

namespace vwjson {

struct NumberTables {
  // Indexed by the offsets of the decimal point and the end: a shuffle that right-aligns digits.
  alignas(16) int8_t shuffles[16][17][16];
  double divisors[16][2];  // Indexed by the number of decimals and by the sign.

  constexpr NumberTables() : shuffles(), divisors() {
    for (int point = 0; point < 16; point++) {
      for (int end = point; end <= 16; end++) {
        for (int target = 15, source = end - 1; target >= 0; target--, source--) {
          source -= source == point;
          shuffles[point][end][target] = int8_t(source);  // A negative index produces a zero.
        }
      }
      divisors[point][0] = point ? 10 * divisors[point - 1][0] : 1;
      divisors[point][1] = -divisors[point][0];
    }
  }
};

inline constexpr NumberTables NUMBER_TABLES;

// A number's two words of the tape, with the methods that `parse_number` calls.
struct NumberWords {
  uint64_t *words;

  template <typename Number>
  void store_number(char kind, Number value) {
    words[0] = uint64_t(kind) << 56;
    std::memcpy(words + 1, &value, 8);
  }
  void append_s64(int64_t value) { store_number('l', value); }
  void append_u64(uint64_t value) { store_number('u', value); }
  void append_double(double value) { store_number('d', value); }
  void skip_double() {}
};

__attribute__((noinline)) inline simdjson::error_code parse_any_number(const uint8_t *text,
                                                                       NumberWords tape) {
  return simdjson::builtin::numberparsing::parse_number(text, tape);
}

VWJSON_BMI __m128i load_bytes(const uint8_t *text) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i *>(text));
}

// Returns a mask of the bytes that are not digits. All higher bits are set too.
VWJSON_BMI size_t match_non_digits(__m128i bytes) {
  const __m128i biased = _mm_add_epi8(bytes, _mm_set1_epi8(127 - '9'));
  return ~size_t(uint32_t(_mm_movemask_epi8(_mm_cmpgt_epi8(biased, _mm_set1_epi8(127 - 10)))));
}

// Returns the values of the first and of the last eight digits. A sign counts as a zero.
VWJSON_BMI __m128i join_digits(__m128i bytes, size_t point, size_t end) {
  __m128i shuffle = *reinterpret_cast<const __m128i *>(NUMBER_TABLES.shuffles[point][end]);
  __m128i digits = _mm_shuffle_epi8(_mm_subs_epu8(bytes, _mm_set1_epi8('0')), shuffle);
  __m128i quads = _mm_madd_epi16(_mm_maddubs_epi16(digits, _mm_set1_epi16(1 << 8 | 10)),
                                 _mm_set1_epi32(1 << 16 | 100));
  return _mm_madd_epi16(_mm_packus_epi32(quads, quads), _mm_set1_epi32(1 << 16 | 10000));
}

VWJSON_BMI uint64_t digits_to_integer(__m128i bytes, size_t point, size_t end) {
  const uint64_t halves = _mm_cvtsi128_si64(join_digits(bytes, point, end));
  return (halves & 0xffffffff) * 100000000 + (halves >> 32);
}

inline bool is_number_terminator(uint8_t byte) {
  return !simdjson::internal::structural_or_whitespace_negated[byte];
}

// Parses a decimal that fills its first 16 bytes, as a float64 usually does.
VWJSON_BMI bool parse_long_decimal(const uint8_t *text, size_t point, NumberWords tape) {
  const __m128i tail = load_bytes(text + 16);
  const size_t tail_size = _tzcnt_u64(match_non_digits(tail));
  if (tail_size > 8 || point == 15 || !is_number_terminator(text[16 + tail_size])) return false;
  const uint64_t head = digits_to_integer(load_bytes(text), point, 16);
  const uint64_t scale = int64_t(NUMBER_TABLES.divisors[tail_size][0]);
  uint64_t number;
  double value;
  if (__builtin_mul_overflow(head, scale, &number) || number >> 63) return false;
  number += digits_to_integer(tail, tail_size, tail_size);
  const int64_t exponent = point - 15 - tail_size;
  if (!simdjson::builtin::numberparsing::compute_float_64(exponent, number, false, value))
    return false;
  tape.append_double(value * NUMBER_TABLES.divisors[0][*text == '-']);
  return true;
}

VWJSON_BMI bool parse_plain_number(const uint8_t *text, NumberWords tape) {
  const __m128i bytes = load_bytes(text);
  const size_t negative = *text == '-';
  const size_t non_digits = match_non_digits(bytes) - negative;
  const size_t point = _tzcnt_u64(non_digits);
  // At least one digit, and no more if the first is 0.
  if (simdjson_unlikely(point - negative - 1 > size_t(text[negative] & 15) << 4)) return false;
  if (text[point] != '.') {
    if (simdjson_unlikely(point > 15 || !is_number_terminator(text[point]))) return false;
    tape.append_s64((digits_to_integer(bytes, point, point) ^ -negative) + negative);
    return true;
  }
  const size_t end = _tzcnt_u64(_blsr_u64(non_digits));
  const size_t decimals = end - point - 1;
  if (end > 15) return end == 16 && parse_long_decimal(text, point, tape);
  if (simdjson_unlikely(!decimals || !is_number_terminator(text[end]))) return false;
  // Both sides of the division are exact, so it rounds correctly.
  const __m128d halves = _mm_cvtepi32_pd(join_digits(bytes, point, end));
  tape.append_double((halves[0] * 1e8 + halves[1]) / NUMBER_TABLES.divisors[decimals][negative]);
  return true;
}

}  // namespace vwjson

// `Writer` only defers member lookup in the writer, which simdjson defines later.
#define VWJSON_OVERLOAD(kernel)                                                          \
  namespace simdjson::kernel {                                                           \
  namespace { namespace stage2 { struct tape_writer; } }                                 \
  namespace numberparsing {                                                              \
  template <typename Writer = stage2::tape_writer>                                       \
  VWJSON_BMI error_code parse_number(const uint8_t *text, stage2::tape_writer &writer) { \
    (void)&vwjson::USE_COUNTER<vwjson::number_override_count, Writer>;                   \
    vwjson::NumberWords tape{static_cast<Writer &>(writer).next_tape_loc};               \
    static_cast<Writer &>(writer).next_tape_loc += 2;                                    \
    if (simdjson_likely(vwjson::parse_plain_number(text, tape))) return SUCCESS;         \
    return vwjson::parse_any_number(text, tape);                                         \
  }                                                                                      \
  }                                                                                      \
  }

VWJSON_OVERLOAD(haswell)
VWJSON_OVERLOAD(icelake)
#endif
