// libcublas: a product is one launch through the driver, as in the real library.
#include <stddef.h>
int rig_gemm(void *, void *, void *, void *);
int cublasCreate_v2(void **handle) {
    static int only;
    *handle = &only;
    return 0;
}
int cublasGetMathMode(void *handle, int *mode) {
    *mode = 0;
    return 0;
}
int cublasGetPointerMode_v2(void *handle, int *mode) {
    *mode = 0;
    return 0;
}
int cublasSgemm_v2(void *handle, int ta, int tb, int m, int n, int k, void *alpha, void *a, int lda,
                   void *b, int ldb, void *beta, void *c) {
    return rig_gemm(a, b, c, NULL);
}
int cublasSgemmStridedBatched(void *handle, int ta, int tb, int m, int n, int k, void *alpha,
                              void *a, int lda, long sa, void *b, int ldb, long sb, void *beta,
                              void *c) {
    return rig_gemm(a, b, c, NULL);
}
