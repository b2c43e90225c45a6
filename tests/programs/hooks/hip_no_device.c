// Prints each call's status and the last error after it, for a HIP runtime that has no device.
#include <hip/hip_runtime_api.h>
#include <stdio.h>

#define SAY(call)                                                                                  \
    do {                                                                                           \
        int status = (call);                                                                       \
        printf("%s %d %d\n", #call, status, hipGetLastError());                                    \
    } while (0)

int main(void) {
    void *block = NULL;
    hipStream_t stream = NULL;
    char host[64] = {0};
    SAY(hipMalloc(&block, 1000));
    SAY(hipMemcpy(host, host + 32, 32, hipMemcpyHostToDevice));
    SAY(hipStreamCreate(&stream));
    SAY(hipMallocAsync(&block, 1000, stream));
    SAY(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    SAY(hipLaunchKernel(main, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, stream));
    SAY(hipDeviceSynchronize());
    SAY(hipFree(block));
    SAY(hipDeviceReset());
}
