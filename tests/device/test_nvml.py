"""The sampler's reading of NVML."""

from device.helpers import MIB
from support import analyzer, compile_c, run

# Three processes hold 1, 2 and 3 MiB for long enough to be sampled together.
PROGRAM = """
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
    int mebibytes = fork() ? fork() ? 1 : 2 : 3;
    void *block;
    if (cudaMalloc(&block, mebibytes << 20)) return 1;
    printf("%d %d\\n", getpid(), mebibytes);
    sleep(2);
    while (wait(NULL) > 0) {}
}
"""


def test_processes_are_read_from_a_driver_whose_entries_are_longer(tmp_path):
    env = {"RIG_STATE": tmp_path / "state", "RIG_NVML_ENTRY_BYTES": 32, "RIG_CONTEXT_MB": 0}
    done = run(analyzer(), "record", "--", compile_c(PROGRAM), env=env)
    held = {int(pid): int(size) * MIB for pid, size in map(str.split, done.stdout.splitlines())}
    [file] = done.folder.glob("*.samples-*.ndjson")
    lists = [dict(line.get("processes", [])) for line in done.records(file, torn=True)]
    assert len(held) == 3 and held in lists
