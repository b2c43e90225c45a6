// A HIP video filter blends each frame with an earlier one.
// Healthy: the window holds 60 frames at most, and a frame's event goes with it.
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <hip/hip_runtime_api.h>
#include <vector>

constexpr size_t FRAME_BYTES = 1920 * 1080 * 4;

static void check(hipError_t status) {
    if (status == hipSuccess) return;
    std::fprintf(stderr, "HIP error %d\n", status);
    std::exit(1);
}

struct Frame {
    void *pixels;
    hipEvent_t uploaded;

    Frame(const std::vector<char> &picture, hipStream_t stream) {
        check(hipMalloc(&pixels, FRAME_BYTES));
        check(hipEventCreate(&uploaded));
        check(hipMemcpyAsync(pixels, picture.data(), FRAME_BYTES, hipMemcpyHostToDevice, stream));
        check(hipEventRecord(uploaded, stream));
    }
    Frame(const Frame &) = delete;
    ~Frame() {
        check(hipEventDestroy(uploaded));
        check(hipFree(pixels));
    }
};

int main() {
    hipModule_t module;
    hipFunction_t blend;
    hipStream_t stream;
    void *output;
    check(hipModuleLoadData(&module, "a stand-in for the code object"));
    check(hipModuleGetFunction(&blend, module, "blend"));
    check(hipStreamCreate(&stream));
    check(hipMalloc(&output, FRAME_BYTES));

    std::vector<char> picture(FRAME_BYTES);
    std::deque<Frame> window;
    for (int number = 0; number < 240; number++) {
        if (window.size() == 60) window.pop_front();
        window.emplace_back(picture, stream);
        void *arguments[] = {&output, &window.front().pixels, &window.back().pixels};
        check(hipModuleLaunchKernel(blend, 8100, 1, 1, 256, 1, 1, 0, stream, arguments, nullptr));
        check(hipMemcpyAsync(picture.data(), output, FRAME_BYTES, hipMemcpyDeviceToHost, stream));
        check(hipStreamSynchronize(stream));
    }

    window.clear();
    check(hipFree(output));
    check(hipStreamDestroy(stream));
    check(hipModuleUnload(module));
}
