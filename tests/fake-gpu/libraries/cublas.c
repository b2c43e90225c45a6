#include "kernel.h"

static LibraryKernel gemm = {.name = "sm90_gemm"};

int cublasCreate_v2(Session **session) { return open_session(session); }

int cublasSetStream_v2(Session *session, CUstream stream) {
    session_stream = stream;
    return 0;
}

int cublasGetMathMode(Session *session, int *mode) { return *mode = 0; }
int cublasGetPointerMode_v2(Session *session, int *mode) { return *mode = 0; }

int cublasSgemm_v2(Session *session, int transpose_a, int transpose_b, int m, int n, int k,
                   const float *alpha, const float *a, int lda, const float *b, int ldb,
                   const float *beta, float *c, int ldc) {
    return launch_on(&gemm, session_stream, a, b, c, NULL);
}

int cublasDgemm_v2(Session *session, int transpose_a, int transpose_b, int m, int n, int k,
                   const double *alpha, const double *a, int lda, const double *b, int ldb,
                   const double *beta, double *c, int ldc) {
    return launch_on(&gemm, session_stream, a, b, c, NULL);
}

int cublasSgemmStridedBatched(Session *session, int transpose_a, int transpose_b, int m, int n,
                              int k, const float *alpha, const float *a, int lda,
                              long long stride_a, const float *b, int ldb, long long stride_b,
                              const float *beta, float *c, int ldc, long long stride_c,
                              int batches) {
    return launch_on(&gemm, session_stream, a, b, c, NULL);
}

int cublasGemmEx(Session *session, int transpose_a, int transpose_b, int m, int n, int k,
                 const void *alpha, const void *a, int type_a, int lda, const void *b, int type_b,
                 int ldb, const void *beta, void *c, int type_c, int ldc, int compute_type,
                 int algorithm) {
    return launch_on(&gemm, session_stream, a, b, c, NULL);
}

int cublasGemmStridedBatchedEx(Session *session, int transpose_a, int transpose_b, int m, int n,
                               int k, const void *alpha, const void *a, int type_a, int lda,
                               long long stride_a, const void *b, int type_b, int ldb,
                               long long stride_b, const void *beta, void *c, int type_c, int ldc,
                               long long stride_c, int batches, int compute_type, int algorithm) {
    return launch_on(&gemm, session_stream, a, b, c, NULL);
}
