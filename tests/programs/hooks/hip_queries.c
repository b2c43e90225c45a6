// Situations in which a careless query of the shim's would harm a HIP program. The argument picks
// one.
#include "check.h"
#include <hip/hip_runtime_api.h>

static hipFunction_t kernel;
static hipStream_t stream;

static void launch(void) {
    CHECK(hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, stream, NULL, NULL));
}

// Under HIP 7, an error waits for the program however many calls succeed after it.
static void other_device(void) {
    CHECK(hipSetDevice(0));
    EXPECT(hipErrorInvalidDevice, hipSetDevice(99));
    launch();
    EXPECT(hipErrorInvalidDevice, hipGetLastError());
}

static void destroyed_stream(void) {
    launch();
    CHECK(hipStreamDestroy(stream));
    CHECK(hipDeviceSynchronize());
}

// The query succeeds while the kernel is still running.
static void last_status(void) {
    hipEvent_t event;
    CHECK(hipEventCreate(&event));
    launch();
    CHECK(hipEventQuery(event));
    CHECK(hipExtGetLastError());
}

static void physical_memory(void) {
    hipMemAllocationProp prop = {.type = hipMemAllocationTypePinned,
                                 .location = {hipMemLocationTypeDevice, 0}};
    hipMemGenericAllocationHandle_t handle;
    CHECK(hipMemCreate(&handle, 2 * MIB, &prop, 0));
}

int main(int count, char **arguments) {
    hipModule_t module;
    void *block;
    CHECK(hipSetDevice(1) || hipMalloc(&block, MIB) || hipStreamCreate(&stream));
    CHECK(hipModuleLoadData(&module, "no code") || hipModuleGetFunction(&kernel, module, "k"));
    if (!strcmp(arguments[1], "other_device")) other_device();
    if (!strcmp(arguments[1], "destroyed_stream")) destroyed_stream();
    if (!strcmp(arguments[1], "last_status")) last_status();
    if (!strcmp(arguments[1], "physical_memory")) physical_memory();
}
