// Prints, for a table of cards and kernels, what NVIDIA's own calculator says.
#include <cstdio>
#include <cuda_occupancy.h>
#include <initializer_list>

struct Card {
    int major, minor, threads, shared_kib;
};

int main() {
    const Card cards[] = {{6, 1, 2048, 96},  {7, 0, 2048, 96},   {7, 5, 1024, 64},
                          {8, 0, 2048, 164}, {8, 6, 1536, 100},  {8, 9, 1536, 100},
                          {9, 0, 2048, 228}, {10, 0, 2048, 228}, {12, 0, 1536, 100}};
    for (Card card : cards) {
        cudaOccDeviceProp device;
        device.computeMajor = card.major;
        device.computeMinor = card.minor;
        device.maxThreadsPerBlock = 1024;
        device.maxThreadsPerMultiprocessor = card.threads;
        device.regsPerBlock = device.regsPerMultiprocessor = 65536;
        device.warpSize = 32;
        device.numSms = 80;
        device.sharedMemPerBlock = 48 << 10;
        device.sharedMemPerMultiprocessor = card.shared_kib << 10;
        device.reservedSharedMemPerBlock = card.major >= 8 ? 1024 : 0;
        device.sharedMemPerBlockOptin =
            device.sharedMemPerMultiprocessor - device.reservedSharedMemPerBlock;
        for (int threads : {1, 32, 65, 96, 128, 256, 288, 640, 1024})
            for (int registers : {0, 16, 33, 40, 64, 65, 128, 168, 255})
                for (int shared : {0, 1, 3000, 6401, 16384, 33000, 65000}) {
                    cudaOccFuncAttributes kernel;
                    kernel.maxThreadsPerBlock = 1024;
                    kernel.numRegs = registers;
                    kernel.sharedSizeBytes = shared / 4;
                    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
                    kernel.maxDynamicSharedSizeBytes = shared - shared / 4;
                    cudaOccDeviceState state;
                    cudaOccResult result;
                    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state,
                                                                threads, shared - shared / 4))
                        return 1;
                    // A launch that cannot run is never in a log.
                    if (!result.activeBlocksPerMultiprocessor) continue;
                    printf("%d %d %d %d %d %d  %d %d %d  %d %u\n", card.major, card.minor,
                           card.threads, card.shared_kib << 10, result.blockLimitBlocks,
                           (int)device.reservedSharedMemPerBlock, threads, registers, shared,
                           result.activeBlocksPerMultiprocessor, result.limitingFactors);
                }
    }
}
