"""A program that is built with a sanitizer runs, and gets the same verdict, under the shim."""

import pytest

from support import PROGRAMS, compile_c, run, shim, trace

SOURCE = PROGRAMS / "hazards/sanitized.c"
# ThreadSanitizer expects less randomness in addresses than recent kernels give.
FIXED_ADDRESSES = ("setarch", "--addr-no-randomize")


@pytest.mark.parametrize("flags", [[], ["-DOWN_SETTINGS"]])
@pytest.mark.parametrize("sanitizer", ["address", "thread", "leak", "undefined"])
def test_a_sound_program_gets_no_report(sanitizer, flags):
    program = compile_c(SOURCE, f"-fsanitize={sanitizer}", *flags)
    done = trace(*FIXED_ADDRESSES, program, env={"MEMTRACE_QUIET": 1, "MEMTRACE_MAX_SIZE": "2M"})
    summary = done.report()["summary"]
    assert (done.stderr, summary["complete"], summary["allocations"]) == ("", True, 18000)


@pytest.mark.parametrize(
    ("sanitizer", "status", "fault"),
    [("address", 1, "heap-buffer-overflow"), ("thread", 66, "data race")],
)
def test_the_programs_own_fault_is_still_found(sanitizer, status, fault):
    program = compile_c(SOURCE, f"-fsanitize={sanitizer}")
    assert fault in trace(*FIXED_ADDRESSES, program, "fault", status=status).stderr


FORKS_AND_SETS_VARIABLES = """
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
static int work(void) {
    void *block;
    return cudaMalloc(&block, 100) || cudaFree(block);
}
int main(void) {
    int status = work() || setenv("NAME", "value", 1) || unsetenv("MEMTRACE_RUN");
    if (status || !fork()) return status || work();
    return wait(&status) < 0 || status;
}
"""


def test_a_leak_checker_finds_nothing_of_the_shims():
    checker = run("cc", "-print-file-name=libasan.so", gpu=False).stdout.strip()
    done = run(compile_c(FORKS_AND_SETS_VARIABLES, "-fsanitize=address"), preload=[checker, shim()])
    assert (len(done.logs), "Sanitizer" in done.stderr) == (2, False)
