#include <string.h>
int rig_gemm(void *, void *, void *, void *);
unsigned long cublasLtGetVersion(void) { return 130100; }
int cublasLtMatmulAlgoGetHeuristic(void *handle, void *op, void *a, void *b, void *c, void *d,
                                   void *preference, int wanted, void *result, int *found) {
    memset(result, 0, 96);
    *found = 1;
    return 0;
}
int cublasLtMatmul(void *handle, void *op, void *alpha, void *a, void *a_layout, void *b,
                   void *b_layout, void *beta, void *c, void *c_layout, void *d) {
    return rig_gemm(a, b, c, d);
}
