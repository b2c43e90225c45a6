"""Leaks 4 MiB a turn through the library that its argument names."""

import ctypes
import sys

library = ctypes.CDLL(sys.argv[1])
library.allocate.restype = ctypes.c_bool
library.stream.restype = ctypes.c_void_p
for _ in range(20):
    assert library.allocate(ctypes.c_size_t(4 << 20))  # culprit
print(library.stream())
