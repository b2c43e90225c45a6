"""The simulator's own behaviour, with no shim: other tests are only as strict as it is."""

import re
import sys

import pytest

from support import PROGRAMS, compile_c, compile_cuda, cuda_toolkit, run
from support.cache import call

SOURCE = PROGRAMS / "simulator_rules.c"
SETTINGS = {
    "a_context_takes_memory_that_no_call_reports": {"RIG_CONTEXT_MB": 100, "RIG_HIDDEN_MB": 7},
    "events_lag_and_read_the_clock": {"RIG_PENDING_QUERIES": 1},
}


@pytest.mark.parametrize("rule", re.findall(r"RULE\((\w+)\);", SOURCE.read_text()))
def test_rule(rule):
    assert run(compile_c(SOURCE), rule, env=SETTINGS.get(rule)).stderr == ""


@pytest.mark.parametrize(("driver", "expected"), [(None, "True True"), ("12.2", "False False")])
def test_driver_12_2_has_no_kernel_names_or_layouts(driver, expected):
    probe = """
import ctypes
cuda, found, flags = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64(0)
cuda.cuGetProcAddress_v2(b"cuKernelGetParamInfo", ctypes.byref(found), 13000, flags, None)
print(hasattr(cuda, "cuFuncGetName"), bool(found))
"""
    assert run(sys.executable, "-c", probe, driver=driver).stdout.strip() == expected


def test_the_ledger_keeps_each_kind_of_memory_apart():
    program = """
#include <cuda_runtime_api.h>
int main(void) {
    void *block;
    return cudaMalloc(&block, 1) || cudaFree(block) || cudaMallocManaged(&block, 20, 1)
        || cudaMallocHost(&block, 300) || cudaSetDevice(1) || cudaMalloc(&block, 4000);
}"""
    ledger = run(compile_c(program), env={"RIG_DEVICES": 2}).ledger
    assert (ledger["allocations"], ledger["frees"], ledger["live_bytes"]) == (3, 1, 4020)
    live = [ledger[kind]["live_bytes"] for kind in ("device", "managed", "pinned")]
    assert live == [4000, 20, 300]
    assert [device["peak_bytes"] for device in ledger["devices"]] == [1, 4000]


def test_a_kernels_attributes_are_those_that_nvcc_reports():
    program = compile_cuda("""
#include <cstdio>
__global__ void mix(float *data, int at) {
    __shared__ float tile[300];
    float spilt[50];
    for (int i = 0; i < 50; i++) spilt[i] = tile[i + threadIdx.x] = data[i];
    __syncthreads();
    data[0] = tile[at] + spilt[at];
}
int main() {
    cudaFuncAttributes found;
    cudaFuncGetAttributes(&found, mix);
    printf("%zu %d %zu", found.localSizeBytes, found.numRegs, found.sharedSizeBytes);
}""")
    compile_again = '"$0" -arch=sm_90 -cubin --resource-usage -o /dev/null "$1" 2>&1'
    usage = call("sh", "-c", compile_again, cuda_toolkit() / "bin/nvcc", program.with_suffix(".cu"))
    reported = re.search(
        r"(\d+) bytes stack frame.*Used (\d+) registers.* (\d+) bytes smem", usage, re.S
    )
    assert tuple(run(program).stdout.split()) == reported.groups()
