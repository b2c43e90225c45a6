// What scripts/demo traces: a small training loop with three faults, each marked below.
#include <stddef.h>
#include <stdio.h>

// CUDA's own declarations in brief, so that this builds with no toolkit.
typedef struct {
    unsigned x, y, z;
} dim3;
int cudaMalloc(void **block, size_t bytes);
int cudaFree(void *block);
int cudaMemset(void *block, int value, size_t bytes);
int cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                     void *stream);
int cuModuleLoadData(void **module, const void *image);
int cuModuleGetFunction(void **kernel, void *module, const char *name);

enum { MIB = 1 << 20, STEPS = 40 };

static void launch(const char *name, void *output, void *input) {
    static void *module;
    if (!module)
        cuModuleLoadData(&module, ".entry unpack(.param .u64 output, .param .u64 input) {}"
                                  ".entry forward(.param .u64 output, .param .u64 input) {}"
                                  ".entry update(.param .u64 output, .param .u64 input) {}");
    void *kernel;
    cuModuleGetFunction(&kernel, module, name);
    cudaLaunchKernel(kernel, (dim3){1024, 1, 1}, (dim3){256, 1, 1}, (void *[]){&output, &input}, 0,
                     NULL);
}

static void train_step(void *weights) {
    void *activations, *statistics;
    cudaMalloc(&activations, 384 * MIB);
    cudaMalloc(&statistics, 16 * MIB); // never freed
    launch("forward", activations, weights);
    launch("forward", statistics, activations);
    launch("update", weights, activations);
    cudaFree(activations);
}

int main(void) {
    void *weights, *checkpoint, *workspace;
    cudaMalloc(&weights, 512 * MIB);
    cudaMalloc(&checkpoint, 512 * MIB); // needed only before the loop
    cudaMemset(checkpoint, 0, 512 * MIB);
    launch("unpack", weights, checkpoint);
    cudaMalloc(&workspace, 768 * MIB); // never used

    for (int step = 0; step < STEPS; step++)
        train_step(weights);

    cudaFree(workspace);
    cudaFree(checkpoint);
    cudaFree(weights);
    printf("trained for %d steps\n", STEPS);
}
