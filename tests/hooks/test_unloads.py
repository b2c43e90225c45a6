"""Unloading code makes the shim ask about kernels again, which must not grow the log."""

from support import PROGRAMS, compile_c, trace

UNLOADS_EVERY_STEP = """
#include "faults.h"
int main(void) {
    start_gpu();
    for (int step = 0; step < 50; step++) {
        CUmodule other;
        if (cuModuleLoadData(&other, ".entry other() {}") || cuModuleUnload(other)) return 1;
        WORK(1);
    }
}
"""


def test_a_kernel_is_defined_once_however_often_other_code_is_unloaded():
    result = trace(compile_c(UNLOADS_EVERY_STEP, f"-I{PROGRAMS / 'faults'}"))

    assert [record["name"] for record in result.records() if record["e"] == "kernel"] == ["work"]
    assert result.report()["kernels"][0]["launches"] == 50
