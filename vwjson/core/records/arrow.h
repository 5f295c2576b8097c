// The two structs of Arrow's C data interface, whose layout is frozen by its specification:
// https://arrow.apache.org/docs/format/CDataInterface.html
#pragma once
#include <cstdint>

namespace vwjson {

struct ArrowSchema {
  const char *format, *name, *metadata;
  int64_t flags, n_children;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema *);
  void *private_data;
};

struct ArrowArray {
  int64_t length, null_count, offset, n_buffers, n_children;
  const uint8_t **buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray *);
  void *private_data;
};

}  // namespace vwjson
