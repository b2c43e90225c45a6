"""Stands for an installed package, under whatever name it is copied to."""

import ctypes

cuda = ctypes.CDLL("libcuda.so.1")
context, buffer = ctypes.c_void_p(), ctypes.c_uint64()
assert not cuda.cuInit(0)
assert not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
assert not cuda.cuCtxSetCurrent(context)
assert not cuda.cuMemAlloc_v2(ctypes.byref(buffer), ctypes.c_size_t(256))
compiled = {}


def work():
    assert not cuda.cuMemsetD8_v2(buffer, 0, ctypes.c_size_t(256))


def run_with(constant):
    if constant not in compiled:
        compiled[constant] = module = ctypes.c_void_p()
        code = b".entry work() { mov.u32 %%r1, %d; }" % constant
        assert not cuda.cuModuleLoadData(ctypes.byref(module), code)
    work()


class Session:
    def __init__(self):
        self.stream = ctypes.c_void_p()
        assert not cuda.cuStreamCreate(ctypes.byref(self.stream), 0)
        work()

    def __del__(self):
        cuda.cuStreamDestroy_v2(self.stream)
