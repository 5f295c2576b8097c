// numpy's integer sorts, which use vector instructions if the CPU has them and need no GIL.
#pragma once
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

namespace vwjson {

inline PyArray_SortFunc *numpy_sort_u32, *numpy_sort_u64;

inline PyArray_SortFunc *numpy_get_sort(int type_number) {
  return PyDataType_GetArrFuncs(PyArray_DescrFromType(type_number))->sort[NPY_QUICKSORT];
}

// Sets the two pointers above. This imports numpy, so it is deferred until a matrix is built.
// Returns -1 with an exception set on failure.
inline int numpy_load_sorts() {
  if (numpy_sort_u64) return 0;
  if (_import_array() < 0) return -1;
  numpy_sort_u32 = numpy_get_sort(NPY_UINT32);
  numpy_sort_u64 = numpy_get_sort(NPY_UINT64);
  return 0;
}

}  // namespace vwjson
