// Every form of launch in the driver, each with a grid of its own.
#include "driver.h"

typedef struct {
    long stride;
    CUdeviceptr data;
    double scale;
} View;

static void reuse_a_handle(CUdeviceptr x) {
    CUmodule module;
    CUfunction function;
    CHECK(cuModuleLoadData(&module, PTX));
    CHECK(cuModuleGetFunction(&function, module, "axpy"));
    void *three[] = {&(int){1}, &x, &(View){0}};
    CHECK(cuLaunchKernel(function, 8, 1, 1, 32, 1, 1, 0, NULL, three, NULL));
    CHECK(cuModuleUnload(module));
    // Read by the layout of `axpy`, this array would be too short.
    launch(kernel_from(PTX, "touch"), 9, x, NULL);
}

int main(void) {
    use_device(0);
    CUstream stream = new_stream(0);
    CUdeviceptr x = new_block(MIB), y = new_block(MIB);
    SHOW(x), SHOW(y), SHOW(stream);
    CUfunction axpy = kernel_from(PTX, "axpy");
    struct {
        int count;
        CUdeviceptr x;
        View view;
    } packed = {1000, x, {12345, y + 256, 0.5}};
    void *params[] = {&packed.count, &packed.x, &packed.view};
    size_t size = sizeof packed;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};

    CHECK(cuLaunchKernel(axpy, 1, 2, 3, 4, 5, 6, 700, NULL, params, NULL));
    CHECK(cuLaunchKernel(axpy, 2, 1, 1, 32, 1, 1, 0, stream, NULL, extra));
    CHECK(cuLaunchKernelEx(&(CUlaunchConfig){3, 1, 1, 32, 1, 1, 0, stream}, axpy, params, NULL));
    CHECK(cuLaunchCooperativeKernel(axpy, 4, 1, 1, 32, 1, 1, 0, stream, params));
    CUDA_LAUNCH_PARAMS one = {axpy, 5, 1, 1, 32, 1, 1, 0, stream, params};
    CHECK(cuLaunchCooperativeKernelMultiDevice(&one, 1, 0));

    CUlibrary library;
    CUkernel kernel;
    CHECK(cuLibraryLoadData(&library, PTX, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "axpy"));
    CHECK(cuLaunchKernel((CUfunction)kernel, 6, 1, 1, 32, 1, 1, 0, stream, params, NULL));

    launch(kernel_from(PTX, "_Z4idlev"), 7, x, stream); // nvcc passes an array even to this
    REQUIRE(cuLaunchKernel(NULL, 1, 1, 1, 32, 1, 1, 0, stream, params, NULL)); // so not logged
    reuse_a_handle(x);
}
