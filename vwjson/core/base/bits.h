// Vectorized byte matching that uses only the baseline instruction set of each architecture.
// In each returned mask, bit i corresponds to text[i].
#pragma once
#include <cstdint>

#ifdef _MSC_VER
#include <intrin.h>
#elif defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace vwjson {

// Returns the index of the lowest set bit. `bits` must not be 0.
inline int bits_find_lowest(uint64_t bits) {
#ifdef _MSC_VER
  unsigned long index;
  _BitScanForward64(&index, bits);
  return int(index);
#else
  return __builtin_ctzll(bits);
#endif
}

// Matches those of 64 bytes that equal `byte`.
inline uint64_t bits_match_byte(const uint8_t *text, uint8_t byte) {
  uint64_t mask = 0;
#if defined(__x86_64__) || defined(_M_X64)
  for (int i = 0; i < 64; i += 16) {
    __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i *>(text + i));
    mask |= uint64_t(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(char(byte))))) << i;
  }
#else
  for (int i = 0; i < 64; i++) mask |= uint64_t(text[i] == byte) << i;
#endif
  return mask;
}

// Matches those of 16 bytes that end a name in VW's text: a space, a tab, `:` or `|`.
inline uint32_t bits_match_name_delimiters(const uint8_t *text) {
#if defined(__x86_64__) || defined(_M_X64)
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i *>(text));
  auto match = [&](char byte) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)); };
  return _mm_movemask_epi8(
      _mm_or_si128(_mm_or_si128(match(' '), match('\t')), _mm_or_si128(match(':'), match('|'))));
#else
  uint32_t mask = 0;
  for (int i = 0; i < 16; i++) {
    const uint8_t byte = text[i];
    mask |= uint32_t(byte == ' ' || byte == '\t' || byte == ':' || byte == '|') << i;
  }
  return mask;
#endif
}

// Matches those of 16 bytes that end a segment of a field's path: `.`, `|` or `=`.
inline uint32_t bits_match_path_separators(const uint8_t *text) {
#if defined(__x86_64__) || defined(_M_X64)
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i *>(text));
  auto match = [&](char byte) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)); };
  return _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(match('.'), match('|')), match('=')));
#else
  uint32_t mask = 0;
  for (int i = 0; i < 16; i++) {
    mask |= uint32_t(text[i] == '.' || text[i] == '|' || text[i] == '=') << i;
  }
  return mask;
#endif
}

// Matches those of 16 bytes that JSON escapes or that are not ASCII.
inline uint32_t bits_match_escaped(const uint8_t *text) {
#if defined(__x86_64__) || defined(_M_X64)
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i *>(text));
  auto match = [&](char byte) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)); };
  return _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(match('"'), match('\\')),
                                        _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))));
#else
  uint32_t mask = 0;
  for (int i = 0; i < 16; i++) {
    mask |= uint32_t(text[i] == '"' || text[i] == '\\' || int8_t(text[i]) < ' ') << i;
  }
  return mask;
#endif
}

// Matches those of 16 bytes that are not digits. All higher bits are set too.
inline uint32_t bits_match_non_digits(const uint8_t *text) {
#if defined(__x86_64__) || defined(_M_X64)
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i *>(text));
  const __m128i biased = _mm_add_epi8(bytes, _mm_set1_epi8(127 - '9'));
  return ~uint32_t(_mm_movemask_epi8(_mm_cmpgt_epi8(biased, _mm_set1_epi8(127 - 10))));
#else
  uint32_t digits = 0;
  for (int i = 0; i < 16; i++) digits |= uint32_t(uint8_t(text[i] - '0') < 10) << i;
  return ~digits;
#endif
}

// Matches those of 64 bytes that are control characters or are not ASCII.
inline uint64_t bits_match_control_or_non_ascii(const uint8_t *text) {
  uint64_t mask = 0;
#if defined(__x86_64__) || defined(_M_X64)
  for (int i = 0; i < 64; i += 16) {
    __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i *>(text + i));
    mask |= uint64_t(_mm_movemask_epi8(_mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')))) << i;
  }
#else
  for (int i = 0; i < 64; i++) mask |= uint64_t(int8_t(text[i]) < ' ') << i;
#endif
  return mask;
}

}  // namespace vwjson
