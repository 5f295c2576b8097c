// A fast path in simdjson's DOM for short strings and for strings with many \u escapes.
//
// simdjson copies up to 64 bytes for the shortest key, and restarts after every escape. Its tape
// builder calls `stringparsing::parse_string`, so an inner namespace of that name shadows it.
// Other escapes and all errors fall back to simdjson's own function.
// Without this, reading takes up to 1.08x as long, and 1.5x for text in \u escapes.
#pragma once
#include "simdjson.h"

#if SIMDJSON_IS_X86_64 && defined(__GNUC__)
#include <immintrin.h>
// Only simdjson's kernels for CPUs that have these features call this code.
#define VWJSON_AVX2 __attribute__((target("avx2"), always_inline)) inline
#define VWJSON_AVX512 __attribute__((target("avx512bw,avx512vbmi2,bmi,popcnt")))

namespace vwjson {

// `Kernel` is one of simdjson's parsers. Its `parse_string` method is stateless.
template <typename Kernel>
__attribute__((noinline)) uint8_t *parse_any_string(const uint8_t *text, uint8_t *out) {
  static const Kernel kernel;
  return kernel.parse_string(text, out, false);
}

VWJSON_AVX2 uint32_t match_byte(__m256i bytes, char byte) {
  return _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte)));
}

// Copies from after the opening quote, and returns the end of the copy, or null for a bad string.
template <uint8_t *parse_escaped(const uint8_t *, uint8_t *)>
VWJSON_AVX2 uint8_t *parse_string(const uint8_t *text, uint8_t *out) {
  for (;; text += 32, out += 32) {
    const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i *>(text));
    _mm256_storeu_si256(reinterpret_cast<__m256i *>(out), bytes);
    const uint32_t quotes = match_byte(bytes, '"');
    const uint32_t backslashes = match_byte(bytes, '\\');
    if (simdjson_likely((backslashes - 1) & quotes)) return out + __builtin_ctz(quotes);
    if (backslashes) return parse_escaped(text, out);
  }
}

#if SIMDJSON_IMPLEMENTATION_ICELAKE
VWJSON_AVX512 inline __m512i splat(int byte) { return _mm512_set1_epi8(char(byte)); }

// Sets `values` to each byte's value as a hex digit. Returns a mask of the valid hex digits.
VWJSON_AVX512 inline uint64_t decode_hex_digits(__m512i bytes, __m512i &values) {
  const __m512i digits = _mm512_sub_epi8(bytes, splat('0'));
  const __m512i letters = _mm512_sub_epi8(bytes | splat(32), splat('a'));
  const uint64_t are_letters = _mm512_cmplt_epu8_mask(letters, splat(6));
  values = _mm512_mask_add_epi8(digits & splat(15), are_letters, letters, splat(10));
  return are_letters | _mm512_cmplt_epu8_mask(digits, splat(10));
}

// Decodes all the escapes of 64 bytes at once. The UTF-8 of \uABCD is built at the offsets of A, B
// and C, and the unused bytes are then removed by compression. A mask has a bit for each byte.
template <typename Kernel>
VWJSON_AVX512 __attribute__((noinline)) uint8_t *parse_unicode_escapes(const uint8_t *text,
                                                                       uint8_t *out) {
  for (;;) {
    const __m512i bytes = _mm512_loadu_si512(text);
    const uint64_t quotes = _mm512_cmpeq_epi8_mask(bytes, splat('"'));
    const uint64_t backslashes = _mm512_cmpeq_epi8_mask(bytes, splat('\\'));
    // Stop at a quote, or at an escape that may be truncated.
    const uint64_t stops = quotes | backslashes >> 59 << 59;
    const uint64_t consumed = ~stops & (stops - 1);
    const uint64_t escapes = backslashes & consumed;
    if (escapes << 1 & ~_mm512_cmpeq_epi8_mask(bytes, splat('u'))) break;

    __m512i digits;
    const uint64_t hex = decode_hex_digits(bytes, digits);
    const uint64_t a = escapes << 2, b = a << 1, c = a << 2;
    const __m512i next = _mm512_maskz_compress_epi8(~uint64_t(1), digits);
    const __m512i pairs = _mm512_slli_epi16(digits, 4) | next;  // AB, BC and CD
    const uint64_t surrogates = _mm512_mask_cmpeq_epi8_mask(a, pairs & splat(0xf8), splat(0xd8));
    if (((a | b | c | c << 1) & ~hex) | surrogates) break;

    const uint64_t below_8 = _mm512_cmplt_epu8_mask(pairs, splat(8));
    const uint64_t no_a = a & below_8;  // Code points below 0x800.
    const uint64_t no_b = no_a << 1 & below_8;  // Code points below 0x80.
    const __m512i bits =
        _mm512_mask_mov_epi8(pairs, b, _mm512_srli_epi16(pairs, 2)) & splat(0x3f);
    const __m512i lead_bits = _mm512_mask_mov_epi8(splat(0x80), no_a << 1, splat(0xc0));
    __m512i utf8 = _mm512_mask_add_epi8(bytes, a, digits, splat(0xe0));
    utf8 = _mm512_mask_add_epi8(utf8, b | c, bits, lead_bits);
    utf8 = _mm512_mask_mov_epi8(utf8, no_b << 1, pairs);

    const uint64_t output_mask = consumed & ~(escapes | escapes << 1 | no_a | no_b | c << 1);
    _mm512_storeu_si512(out, _mm512_maskz_compress_epi8(output_mask, utf8));
    out += _mm_popcnt_u64(output_mask);
    if (quotes & stops & -stops) return out;
    text += _tzcnt_u64(stops);
  }
  return parse_any_string<Kernel>(text, out);
}
#endif

}  // namespace vwjson

// `Kernel` only defers member lookup in the parser, which simdjson defines later.
#define VWJSON_SHADOW(kernel, parse_escaped)                                   \
  namespace simdjson::kernel {                                                 \
  class dom_parser_implementation;                                             \
  namespace { namespace stage2::stringparsing {                                \
  template <typename Kernel = dom_parser_implementation>                       \
  VWJSON_AVX2 uint8_t *parse_string(const uint8_t *text, uint8_t *out, bool) { \
    (void)&vwjson::USE_COUNTER<vwjson::string_override_count, Kernel>;         \
    return vwjson::parse_string<vwjson::parse_escaped<Kernel>>(text, out);     \
  }                                                                            \
  /* Only for text without padding, which simdjson never gets from us. */      \
  inline uint8_t *parse_string_safe(const uint8_t *, uint8_t *, bool,          \
                                    const uint8_t *) {                         \
    std::abort();                                                              \
  }                                                                            \
  } }                                                                          \
  }

VWJSON_SHADOW(haswell, parse_any_string)
#if SIMDJSON_IMPLEMENTATION_ICELAKE
VWJSON_SHADOW(icelake, parse_unicode_escapes)
#endif
#endif
