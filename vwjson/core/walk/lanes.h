// MurmurHash3 of 8 or 16 short names at a time. hash.pyx defines the hash, and
// its scalar code handles the names that need more than escaping and MurmurHash3.
#pragma once
#include <cstddef>
#include <cstdint>

namespace vwjson {

// The components of a feature's name.
enum NameKind : uint8_t {
  KEY_NAME,       // a number or `true`: its key
  PAIR_NAME,      // a string: its key, and its value, which is escaped
  WORD_NAME,      // a word of `_text`, or a string in an array: a value alone
  POSITION_NAME,  // a number in an array: nothing to hash
  CHAINED_NAME,   // `name:word` in text: hashed as two keys, the first the seed of the second
};

const size_t QUEUE_SLOTS = 256;
const size_t LANE_BYTES = 32;  // the longest name that is hashed here
// In simdjson's strings, a value follows its key after a NUL and a 4-byte length.
const size_t PAIR_GAP = 5;

// Features whose names are not hashed yet. The names point into simdjson's string buffer.
struct NameQueue {
  const uint8_t *texts[QUEUE_SLOTS + 16];  // with LANE_BYTES + PAIR_GAP readable bytes at each
  uint32_t key_sizes[QUEUE_SLOTS + 16];    // for a POSITION_NAME, the position
  uint32_t value_sizes[QUEUE_SLOTS + 16];
  uint32_t value_starts[QUEUE_SLOTS + 16];  // only for a CHAINED_NAME, the offset in its text
  uint32_t hashes[QUEUE_SLOTS + 16];  // the seed, until the name is hashed
  float values[QUEUE_SLOTS + 16];
  uint8_t kinds[QUEUE_SLOTS + 16];
  size_t count;
  uint32_t min_magnitude_bits;  // 1 to discard the features whose value is zero, or 0 to keep them
  bool has_chained;
};

}  // namespace vwjson

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#include <cstring>
#define VWJSON_AVX2 __attribute__((target("avx2"))) static inline

namespace vwjson {

inline bool lanes_supported() { return __builtin_cpu_supports("avx2"); }

VWJSON_AVX2 __m128i load_128_bits(const uint8_t *text) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i *>(text));
}

namespace avx2 {
#define VWJSON_KERNEL VWJSON_AVX2
#define VWJSON_CALL(name) _mm256_##name
using Register = __m256i;
VWJSON_KERNEL Register load_row(const uint8_t *const *texts, size_t offset) {
  return _mm256_set_m128i(load_128_bits(texts[4] + offset), load_128_bits(texts[0] + offset));
}
VWJSON_KERNEL Register broadcast_128_bits(__m128i bits) {
  return _mm256_broadcastsi128_si256(bits);
}
VWJSON_KERNEL int get_nonzero_mask(Register words) {
  return 255 & ~_mm256_movemask_ps(__m256(_mm256_cmpeq_epi32(words, Register{})));
}
#include "murmur_kernel.h"
}  // namespace avx2

// Without the AVX-512 kernel, reading takes up to 1.1x as long.
namespace avx512 {
#define VWJSON_KERNEL __attribute__((target("avx512bw,avx512dq"))) static inline
#define VWJSON_CALL(name) _mm512_##name
using Register = __m512i;
VWJSON_KERNEL Register load_row(const uint8_t *const *texts, size_t offset) {
  const Register low = _mm512_castsi256_si512(avx2::load_row(texts, offset));
  return _mm512_inserti64x4(low, avx2::load_row(texts + 8, offset), 1);
}
VWJSON_KERNEL Register broadcast_128_bits(__m128i bits) { return _mm512_broadcast_i32x4(bits); }
VWJSON_KERNEL int get_nonzero_mask(Register words) {
  return _mm512_test_epi32_mask(words, words);
}
#include "murmur_kernel.h"
}  // namespace avx512

VWJSON_AVX2 __m256i load_256_bits(const void *source) {
  return _mm256_loadu_si256(static_cast<const __m256i *>(source));
}

// Hashes 8 keys. A key of 1 to 8 digits hashes to its numeric value plus the seed.
// Returns a mask of the other keys, which remain unhashed.
VWJSON_AVX2 int hash_numeric_keys(NameQueue *queue, size_t first_slot) {
  const __m256i zero = _mm256_setzero_si256();
  __m256i words[4];
  avx2::load_words(queue->texts + first_slot, 0, words);
  __m256i size = load_256_bits(queue->key_sizes + first_slot);
  __m256i invalid = _mm256_srli_epi32(_mm256_sub_epi32(size, _mm256_set1_epi32(1)), 3);
  // Right-align the digits in 8 bytes. A shift by 32 or more, or a negative one, gives 0.
  __m256i shift = _mm256_sub_epi32(_mm256_set1_epi32(64), _mm256_slli_epi32(size, 3));
  __m256i carry_shift = _mm256_sub_epi32(_mm256_set1_epi32(32), shift);
  for (int w = 0; w < 2; w++) words[w] = _mm256_xor_si256(words[w], _mm256_set1_epi8('0'));
  __m256i carry = _mm256_or_si256(_mm256_srlv_epi32(words[0], carry_shift),
                                  _mm256_sllv_epi32(words[0], _mm256_sub_epi32(zero, carry_shift)));
  __m256i halves[2] = {_mm256_sllv_epi32(words[0], shift),
                       _mm256_or_si256(_mm256_sllv_epi32(words[1], shift), carry)};
  for (__m256i &half : halves) {
    invalid = _mm256_or_si256(invalid, _mm256_subs_epu8(half, _mm256_set1_epi8(9)));
    half = _mm256_maddubs_epi16(half, _mm256_set1_epi16(1 << 8 | 10));
    half = _mm256_madd_epi16(half, _mm256_set1_epi32(1 << 16 | 100));
  }
  __m256i number =
      _mm256_add_epi32(_mm256_madd_epi16(halves[0], _mm256_set1_epi32(10000)), halves[1]);
  __m256i is_number = _mm256_cmpeq_epi32(invalid, zero);
  __m256i seeds = load_256_bits(queue->hashes + first_slot);
  __m256i hash = _mm256_add_epi32(seeds, _mm256_and_si256(number, is_number));
  _mm256_storeu_si256(reinterpret_cast<__m256i *>(queue->hashes + first_slot), hash);
  return avx2::get_nonzero_mask(invalid);
}

inline uint64_t load_eight_kinds(const NameQueue *queue, size_t first_slot) {
  uint64_t kinds;
  std::memcpy(&kinds, queue->kinds + first_slot, 8);
  return kinds;
}

inline bool are_all_positions(const NameQueue *queue, size_t first_slot) {
  return load_eight_kinds(queue, first_slot) == 0x0101010101010101u * POSITION_NAME;
}

// A heuristic: all 8 names are keys, and the first and the last start with a digit.
inline bool are_likely_numbers(const NameQueue *queue, size_t first_slot) {
  auto starts_with_digit = [&](size_t lane) {
    return uint8_t(queue->texts[first_slot + lane][0] - '0') < 10;
  };
  return !load_eight_kinds(queue, first_slot) && starts_with_digit(0) && starts_with_digit(7);
}

__attribute__((always_inline)) VWJSON_AVX2 int hash_eight_names(
    NameQueue *queue, size_t first_slot, bool uses_strings_mode) {
  if (are_all_positions(queue, first_slot)) return 0;
  if (uses_strings_mode && are_likely_numbers(queue, first_slot))
    return hash_numeric_keys(queue, first_slot);
  if (load_eight_kinds(queue, first_slot))
    return avx2::hash_names<true>(queue, first_slot, uses_strings_mode);
  return avx2::hash_names<false>(queue, first_slot, uses_strings_mode);
}

// Hashes the 16 names from `first_slot`. Returns a mask of those that remain unhashed.
VWJSON_AVX2 int hash_lanes(NameQueue *queue, size_t first_slot, bool uses_strings_mode,
                           bool has_avx512) {
  if (are_all_positions(queue, first_slot) && are_all_positions(queue, first_slot + 8)) return 0;
  if (!has_avx512 || (uses_strings_mode && are_likely_numbers(queue, first_slot + 8)))
    return hash_eight_names(queue, first_slot, uses_strings_mode) |
           hash_eight_names(queue, first_slot + 8, uses_strings_mode) << 8;
  if (load_eight_kinds(queue, first_slot) | load_eight_kinds(queue, first_slot + 8))
    return avx512::hash_names<true>(queue, first_slot, uses_strings_mode);
  return avx512::hash_names<false>(queue, first_slot, uses_strings_mode);
}

}  // namespace vwjson

#else

namespace vwjson {
inline bool lanes_supported() { return false; }
inline int hash_lanes(NameQueue *, size_t, bool, bool) { return 0xffff; }
}  // namespace vwjson

#endif
