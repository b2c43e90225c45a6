// Allocates so many bytes, plus its rank. With a second argument it then waits for a line on stdin,
// and starts a worker that does the same. Exits with 3 on the attempt that FAIL_ON_RESTART names.
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *variable(const char *name, const char *otherwise) {
    return getenv(name) ? getenv(name) : otherwise;
}

int main(int argc, char **argv) {
    const char *rank =
        variable("RANK", variable("OMPI_COMM_WORLD_RANK", variable("SLURM_PROCID", "0")));
    void *block;
    if (cudaMalloc(&block, atol(argv[1]) + atol(rank)) || cudaFree(block)) return 1;
    if (argc > 2) {
        getchar();
        return execl(argv[0], argv[0], argv[1], (char *)0);
    }
    return strcmp(variable("FAIL_ON_RESTART", "none"), variable("TORCHELASTIC_RESTART_COUNT", ""))
               ? 0
               : 3;
}
