#include "driver/driver.h"

#define FILL(address, value, width, height, pitch)                                                 \
    ((Fill){at(address), value, sizeof(value), width, height, pitch})

CUresult PTDS(cuMemsetD8_v2)(CUdeviceptr to, unsigned char value, size_t count) {
    return submit_fill(FILL(to, value, count, 1, 0), DEFAULT_STREAM);
}

CUresult PTDS(cuMemsetD16_v2)(CUdeviceptr to, unsigned short value, size_t count) {
    return submit_fill(FILL(to, value, count, 1, 0), DEFAULT_STREAM);
}

CUresult PTDS(cuMemsetD32_v2)(CUdeviceptr to, unsigned value, size_t count) {
    return submit_fill(FILL(to, value, count, 1, 0), DEFAULT_STREAM);
}

CUresult PTDS(cuMemsetD2D8_v2)(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                               size_t height) {
    return submit_fill(FILL(to, value, width, height, pitch), DEFAULT_STREAM);
}

CUresult PTDS(cuMemsetD2D16_v2)(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                                size_t height) {
    return submit_fill(FILL(to, value, width, height, pitch), DEFAULT_STREAM);
}

CUresult PTDS(cuMemsetD2D32_v2)(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                                size_t height) {
    return submit_fill(FILL(to, value, width, height, pitch), DEFAULT_STREAM);
}

CUresult PTSZ(cuMemsetD8Async)(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    return submit_fill(FILL(to, value, count, 1, 0), on(stream));
}

CUresult PTSZ(cuMemsetD16Async)(CUdeviceptr to, unsigned short value, size_t count,
                                CUstream stream) {
    return submit_fill(FILL(to, value, count, 1, 0), on(stream));
}

CUresult PTSZ(cuMemsetD32Async)(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    return submit_fill(FILL(to, value, count, 1, 0), on(stream));
}

CUresult PTSZ(cuMemsetD2D8Async)(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                                 size_t height, CUstream stream) {
    return submit_fill(FILL(to, value, width, height, pitch), on(stream));
}

CUresult PTSZ(cuMemsetD2D16Async)(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                                  size_t height, CUstream stream) {
    return submit_fill(FILL(to, value, width, height, pitch), on(stream));
}

CUresult PTSZ(cuMemsetD2D32Async)(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                                  size_t height, CUstream stream) {
    return submit_fill(FILL(to, value, width, height, pitch), on(stream));
}
