// CRC-32C (Castagnoli) of consecutive pages. The CPU's instruction is chosen at run time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define CRC32C_FOLDING_TARGET __attribute__((target("sse4.2,avx2,vpclmulqdq")))
#define CRC32C_TARGET __attribute__((target("sse4.2")))
#define CRC32C_UPDATE_WORD _mm_crc32_u64
#define CRC32C_HAS_INSTRUCTION __builtin_cpu_supports("sse4.2")
#elif defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#define CRC32C_TARGET
#define CRC32C_UPDATE_WORD __crc32cd
#define CRC32C_HAS_INSTRUCTION true
#endif

namespace crc32c {

// Tables for slicing-by-8: TABLES[n][byte] is the CRC of that byte followed by n zero bytes.
inline constexpr auto TABLES = [] {
    std::array<std::array<uint32_t, 256>, 8> tables{};
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (auto& table : tables) {
            for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1 ? 0x82F63B78u : 0);
            table[byte] = crc;
        }
    }
    return tables;
}();

inline uint64_t load_word(const uint8_t* data) {
    uint64_t word;
    std::memcpy(&word, data, sizeof word);
    return word;
}

inline uint32_t compute_portable(const uint8_t* data, size_t size) {
    uint32_t crc = ~0u;
    for (; size >= 8; data += 8, size -= 8) {
        uint64_t word = load_word(data) ^ crc;
        crc = 0;
        for (int i = 0; i < 8; i++) crc ^= TABLES[7 - i][(word >> 8 * i) & 0xFF];
    }
    for (; size; data++, size--) crc = (crc >> 8) ^ TABLES[0][(crc ^ *data) & 0xFF];
    return ~crc;
}

#ifdef CRC32C_TARGET
// The instruction has a latency of three cycles, so PAGE_COUNT pages are interleaved. That access
// pattern defeats the hardware prefetcher, so the following pages are prefetched explicitly.
template <int PAGE_COUNT>
CRC32C_TARGET inline void compute_interleaved(
    const uint8_t* data, size_t page_size, uint32_t* out
) {
    uint64_t crcs[PAGE_COUNT];
    for (auto& crc : crcs) crc = ~0u;
    for (size_t line = 0; line < page_size; line += 64) {
#pragma GCC unroll 4
        for (int page = 0; page < PAGE_COUNT; page++) {
            if (PAGE_COUNT > 1)
                __builtin_prefetch(data + PAGE_COUNT * (page_size + line) + 64 * page);
#pragma GCC unroll 8
            for (int offset = 0; offset < 64; offset += 8) {
                uint64_t word = load_word(data + page * page_size + line + offset);
                crcs[page] = CRC32C_UPDATE_WORD(crcs[page], word);
            }
        }
    }
    for (int page = 0; page < PAGE_COUNT; page++) out[page] = ~uint32_t(crcs[page]);
}
#endif

#ifdef CRC32C_FOLDING_TARGET
// Eight pages at once: four by the CRC instruction, and four by carry-less multiplication, which
// runs on other execution units. Each of those is folded into 32 bytes that have the same CRC.
CRC32C_FOLDING_TARGET inline void compute_eight_pages(
    const uint8_t* data, size_t page_size, uint32_t* out
) {
    // x^287 and x^223 modulo the polynomial, bit-reflected. They advance a remainder by 32 bytes.
    const __m256i factors = _mm256_setr_epi64x(0x3DA6D0CB, 0xBA4FC28E, 0x3DA6D0CB, 0xBA4FC28E);
    uint64_t crcs[4];
    __m256i remainders[4];
    for (int page = 0; page < 4; page++) {
        crcs[page] = ~0u;
        remainders[page] = _mm256_setr_epi64x(0xFFFFFFFF, 0, 0, 0);
    }
    for (size_t start = 0; start < page_size; start += 32) {
#pragma GCC unroll 4
        for (int page = 0; page < 4; page++) {
            __builtin_prefetch(data + 8 * (page_size + start) + 64 * page);
            const uint8_t* words = data + page * page_size + start;
#pragma GCC unroll 4
            for (int offset = 0; offset < 32; offset += 8)
                crcs[page] = _mm_crc32_u64(crcs[page], load_word(words + offset));
            auto* vector = reinterpret_cast<const __m256i*>(words + 4 * page_size);
            __m256i& remainder = remainders[page];
            remainder ^= _mm256_loadu_si256(vector);
            if (start + 32 < page_size)
                remainder = _mm256_clmulepi64_epi128(remainder, factors, 0x00) ^
                            _mm256_clmulepi64_epi128(remainder, factors, 0x11);
        }
    }
#pragma GCC unroll 4
    for (int page = 0; page < 4; page++) {
        uint64_t words[4], crc = 0;
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(words), remainders[page]);
        for (uint64_t word : words) crc = _mm_crc32_u64(crc, word);
        out[page] = ~uint32_t(crcs[page]);
        out[page + 4] = ~uint32_t(crc);
    }
}
#endif

// Write one checksum for each page to `out`. `page_size` must be a multiple of 64. The last page
// may be shorter.
inline void compute_pages(const uint8_t* data, size_t size, size_t page_size, uint32_t* out) {
    size_t offset = 0;
#ifdef CRC32C_FOLDING_TARGET
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq")) {
        for (; size - offset >= 8 * page_size; offset += 8 * page_size, out += 8)
            compute_eight_pages(data + offset, page_size, out);
    }
#endif
#ifdef CRC32C_TARGET
    if (CRC32C_HAS_INSTRUCTION) {
        for (; size - offset >= 4 * page_size; offset += 4 * page_size, out += 4)
            compute_interleaved<4>(data + offset, page_size, out);
        for (; size - offset >= page_size; offset += page_size, out++)
            compute_interleaved<1>(data + offset, page_size, out);
    }
#endif
    for (; offset < size; offset += page_size, out++)
        *out = compute_portable(data + offset, std::min(page_size, size - offset));
}

}  // namespace crc32c
