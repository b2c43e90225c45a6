// Launches a kernel that is compiled in, and then the same one from each image that is named.
#include "check.h"
#include <fstream>
#include <hip/hip_runtime.h>
#include <sstream>

struct View {
    long stride;
    float *data;
};

extern "C" __global__ void axpy(int count, float *x, View y) {
    __shared__ float tile[64];
    tile[threadIdx.x] = x[count];
    __syncthreads();
    y.data[y.stride] = tile[blockIdx.x];
}

static void launch(hipModule_t module, void **params) {
    hipFunction_t kernel;
    CHECK(hipModuleGetFunction(&kernel, module, "axpy"));
    CHECK(hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, nullptr, params, nullptr));
    CHECK(hipModuleUnload(module));
}

int main(int, char **images) {
    if (!images[1]) return 0;
    int count = 1000;
    float *x;
    View y = {12345};
    CHECK(hipMalloc(&x, MIB) || hipMalloc(&y.data, MIB));
    SHOW(x), SHOW(y.data);
    axpy<<<1, 64>>>(count, x, y);

    void *params[] = {&count, &x, &y};
    while (*++images) {
        hipModule_t module;
        CHECK(hipModuleLoad(&module, *images));
        launch(module, params);
        std::stringstream image;
        image << std::ifstream(*images).rdbuf();
        CHECK(hipModuleLoadData(&module, image.str().data()));
        launch(module, params);
    }
}
