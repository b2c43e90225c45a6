// Prints what each call returns, as JSON. It is linked with NVIDIA's own runtime.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>

static void show(const char *what, int code) { printf("\"%s\": %d,\n", what, code); }
#define SHOW(function, ...) show(#function, function(__VA_ARGS__))

static void call_the_runtime(void) {
    void *block = NULL;
    char host[8];
    int count = 0;
    SHOW(cudaGetDeviceCount, &count);
    SHOW(cudaMalloc, &block, 1000);
    SHOW(cudaPeekAtLastError);
    SHOW(cudaMemcpy, block, host, sizeof host, cudaMemcpyHostToDevice);
    SHOW(cudaMemcpyAsync, host, block, sizeof host, cudaMemcpyDeviceToHost, NULL);
    SHOW(cudaLaunchKernel, (void *)show, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, NULL);
    SHOW(cudaMallocAsync, &block, 1000, NULL);
    SHOW(cudaDeviceSynchronize);
    SHOW(cudaFree, block);
    SHOW(cudaGetLastError);
}

static void call_the_driver(void *driver) {
    CUresult (*look_up)(const char *, void **, int, cuuint64_t, void *) =
        dlsym(driver, "cuGetProcAddress_v2");
    CUresult (*init)(unsigned) = dlsym(driver, "cuInit");
    CUresult (*free_by_name)(CUdeviceptr) = dlsym(driver, "cuMemFree_v2");
    CUresult (*allocate)(CUdeviceptr *, size_t) = NULL;
    CUresult (*synchronize)(CUstream) = NULL;
    void *unknown = &unknown;
    CUdeviceptr block = 0;
    show("cuInit", init(0));
    show("lookup of cuMemAlloc", look_up("cuMemAlloc", (void **)&allocate, 12000, 0, NULL));
    show("lookup of a twin", look_up("cuStreamSynchronize", (void **)&synchronize, 12000, 2, NULL));
    show("lookup of nothing", look_up("cuNoSuchFunction", &unknown, 12000, 0, NULL));
    show("its result is null", !unknown);
    show("cuMemAlloc", allocate(&block, 1000));
    show("cuStreamSynchronize", synchronize(NULL));
    show("cuMemFree_v2", free_by_name(block));
}

int main(void) {
    printf("{");
    call_the_runtime();
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver) call_the_driver(driver);
    printf("\"has a driver\": %d}\n", driver != NULL);
}
