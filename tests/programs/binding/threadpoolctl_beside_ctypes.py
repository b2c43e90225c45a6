"""One thread lists libraries from a Python callback while another looks up and calls the driver."""

import ctypes
import sys
import threading

import threadpoolctl

sys.setswitchinterval(1e-5)
done = threading.Event()


def list_libraries():
    while not done.is_set():
        threadpoolctl.threadpool_info()


driver = ctypes.PyDLL("libcuda.so.1")
lister = threading.Thread(target=list_libraries)
lister.start()
block = ctypes.c_void_p()
assert driver.cuInit(0) == driver.cuCtxCreate_v2(ctypes.byref(block), 0, 0) == 0
for _ in range(2000):
    assert driver["cuMemAlloc_v2"](ctypes.byref(block), ctypes.c_size_t(1001)) == 0
    assert driver["cuMemFree_v2"](block) == 0
done.set()
lister.join()
