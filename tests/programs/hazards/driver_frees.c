// Frees through the driver's export, which a preloaded library can replace.
#include "hazard.h"
#include <cuda.h>

int main(void) {
    for (int i = 0; i < 200; i++)
        tally[FREES] += cuMemFree((CUdeviceptr)take(1001)) == CUDA_SUCCESS;
}
