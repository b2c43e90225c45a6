#include "kernel.h"
#include <string.h>

enum { HEURISTIC_RESULT_BYTES = 96 };

size_t cublasLtGetVersion(void) { return 130100; }

int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c,
                                   void *d, void *preference, int wanted, void *results,
                                   int *found) {
    memset(results, 0, HEURISTIC_RESULT_BYTES);
    *found = 1;
    return 0;
}

int cublasLtMatmul(void *handle, void *operation, const void *alpha, const void *a, void *layout_a,
                   const void *b, void *layout_b, const void *beta, const void *c, void *layout_c,
                   void *d, void *layout_d, const void *algorithm, void *workspace,
                   size_t workspace_bytes, CUstream stream) {
    static LibraryKernel gemm = {.name = "sm90_gemm"};
    return launch_on(&gemm, stream, a, b, c, d);
}

int cublasLtCreate(Session **session) { return open_session(session); }
