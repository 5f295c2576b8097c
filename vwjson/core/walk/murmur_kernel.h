// MurmurHash3 of one name in each lane of a register. lanes.h includes this file once for each
// register width, after defining the few operations that depend on the width.

typedef uint32_t Words __attribute__((vector_size(sizeof(Register))));
typedef int32_t Sizes __attribute__((vector_size(sizeof(Register))));
typedef uint8_t Bytes __attribute__((vector_size(sizeof(Register))));
typedef int8_t Offsets __attribute__((vector_size(sizeof(Register))));

VWJSON_KERNEL Words load_lanes(const uint32_t *source) {
  Words words;
  std::memcpy(&words, source, sizeof(words));
  return words;
}

VWJSON_KERNEL Words rotate_left(Words x, int shift) { return x << shift | x >> (32 - shift); }

// Copies each lane's low byte to all four bytes of the lane.
VWJSON_KERNEL Offsets broadcast_low_byte(Sizes sizes) {
  const __m128i indices = _mm_setr_epi8(0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12);
  return Offsets(VWJSON_CALL(shuffle_epi8)(Register(sizes), broadcast_128_bits(indices)));
}

// Loads 16 bytes of each lane's text, transposed so that words[w] holds word w of every text.
VWJSON_KERNEL void load_words(const uint8_t *const *texts, size_t offset, Register words[4]) {
  Register rows[4];
  for (int i = 0; i < 4; i++) rows[i] = load_row(texts + i, offset);
  for (int half = 0; half < 2; half++) {
    const Register a = half ? VWJSON_CALL(unpackhi_epi32)(rows[0], rows[1])
                            : VWJSON_CALL(unpacklo_epi32)(rows[0], rows[1]);
    const Register b = half ? VWJSON_CALL(unpackhi_epi32)(rows[2], rows[3])
                            : VWJSON_CALL(unpacklo_epi32)(rows[2], rows[3]);
    words[2 * half] = VWJSON_CALL(unpacklo_epi64)(a, b);
    words[2 * half + 1] = VWJSON_CALL(unpackhi_epi64)(a, b);
  }
}

// Hashes the names from `first_slot`. With `has_values`, a name may have a value; otherwise all
// are keys. Returns a mask of the names that remain unhashed: those that are too long or contain
// a NUL, and with `uses_strings_mode`, those that may need trimming (they contain whitespace) or
// may be numbers (their first 8 bytes are digits).
template <bool has_values>
VWJSON_KERNEL int hash_names(NameQueue *queue, size_t first_slot, bool uses_strings_mode) {
  // A lookup table of the bytes to escape, indexed by their low nibble.
  const Register escapes =
      broadcast_128_bits(_mm_setr_epi8(' ', 0, 0, 0, 0, 0, 0, 0, 0, 9, ':', 0, '|', 0, 0, 0));
  const Sizes kinds = Sizes(VWJSON_CALL(cvtepu8_epi32)(load_128_bits(queue->kinds + first_slot)));
  const Words seeds = load_lanes(queue->hashes + first_slot);
  const Sizes key_size = Sizes(load_lanes(queue->key_sizes + first_slot));
  Sizes size =
      has_values ? key_size + Sizes(load_lanes(queue->value_sizes + first_slot)) : key_size;
  size = kinds == int(POSITION_NAME) ? Sizes{} : size;
  const Sizes is_too_long = size > int(LANE_BYTES);
  size &= ~is_too_long;
  const Offsets end = broadcast_low_byte(size);
  const Offsets key_end = broadcast_low_byte(key_size);
  const Offsets gap_start =
      broadcast_low_byte(kinds == int(PAIR_NAME) ? key_size : Sizes{} + int(LANE_BYTES));
  Offsets byte_offsets = Offsets(Words{} + 0x03020100);
  Bytes min_bytes = ~Bytes{};
  Bytes non_digits = {};
  Words hash = seeds;

#pragma GCC unroll 2
  for (int offset = 0; offset < int(LANE_BYTES); offset += 16) {
    Register words[4], value_words[4];
    load_words(queue->texts + first_slot, offset, words);
    if (has_values) load_words(queue->texts + first_slot, offset + PAIR_GAP, value_words);
#pragma GCC unroll 4
    for (int w = 0; w < 4; w++) {
      Bytes word = Bytes(words[w]);
      if (has_values) {
        word = gap_start > byte_offsets ? word : Bytes(value_words[w]);
        const Bytes delimiters = Bytes(VWJSON_CALL(shuffle_epi8)(escapes, Register(word)));
        word = key_end > byte_offsets ? word : delimiters == word ? Bytes{} + '_' : word;
      }
      const Bytes padded = end > byte_offsets ? word : ~Bytes{};
      min_bytes = Bytes(VWJSON_CALL(min_epu8)(Register(min_bytes), Register(padded)));
      if (offset == 0 && w < 2) {
        const Bytes digit = end > byte_offsets ? word ^ '0' : Bytes{};
        non_digits |= Bytes(VWJSON_CALL(subs_epu8)(Register(digit), Register(Bytes{} + 9)));
      }
      // A word past the end of the name is 0 and has no effect. A partial word skips the rotation.
      hash ^= rotate_left(Words(end > byte_offsets ? word : Bytes{}) * 0xcc9e2d51, 15) * 0x1b873593;
      const Words rotated = rotate_left(hash, 13);
      hash = size > offset + 4 * w + 3 ? rotated + 0xe6546b64 + (rotated << 2) : hash;
      byte_offsets += 4;
    }
    if (!get_nonzero_mask(Register(size > offset + 16))) break;
  }

  hash ^= Words(size);
  hash = (hash ^ hash >> 16) * 0x85ebca6b;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35;
  hash ^= hash >> 16;
  const Register min_allowed_byte = VWJSON_CALL(set1_epi8)(uses_strings_mode ? ' ' + 1 : 1);
  Sizes unhashed =
      is_too_long | Sizes(VWJSON_CALL(subs_epu8)(min_allowed_byte, Register(min_bytes)));
  if (uses_strings_mode) unhashed |= Sizes(non_digits) == 0;
  unhashed = kinds == int(POSITION_NAME) ? Sizes{} : unhashed;
  hash = kinds == int(POSITION_NAME) ? seeds : unhashed == 0 ? hash : seeds;
  std::memcpy(queue->hashes + first_slot, &hash, sizeof(hash));
  return get_nonzero_mask(Register(unhashed));
}

#undef VWJSON_KERNEL
#undef VWJSON_CALL
