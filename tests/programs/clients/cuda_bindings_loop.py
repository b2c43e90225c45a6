"""NVIDIA's own Python bindings, which fetch every function through cuGetProcAddress. One leak."""

import ctypes

from cuda.bindings import driver

PTX = b".entry add(.param .u64 to, .param .u64 from) {}\0"
MIB = 1 << 20


def checked(result):
    error, *values = result
    assert error == driver.CUresult.CUDA_SUCCESS, error
    return values[0] if values else None


def add(to, source):
    arguments = (int(to), int(source)), (ctypes.c_void_p, ctypes.c_void_p)
    checked(driver.cuLaunchKernel(kernel, 8, 1, 1, 32, 1, 1, 0, stream, arguments, 0))


checked(driver.cuInit(0))
checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
kernel = checked(driver.cuModuleGetFunction(checked(driver.cuModuleLoadData(PTX)), b"add"))
stream = checked(driver.cuStreamCreate(0))
host = checked(driver.cuMemAllocHost(MIB))
kept = []
for _ in range(12):
    batch = checked(driver.cuMemAllocAsync(MIB, stream))
    checked(driver.cuMemcpyHtoDAsync(batch, host, MIB, stream))
    kept.append(driver.cuMemAlloc(8 * MIB))
    add(checked(kept[-1]), batch)
    checked(driver.cuMemFreeAsync(batch, stream))
    checked(driver.cuStreamSynchronize(stream))
checked(driver.cuMemFreeHost(host))
