// A service uploads each request, checks it, and filters it.
// The fault: a bad request throws past the cudaFree of its upload.
#include <cstdio>
#include <cstdlib>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

static bool fixed;

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

__global__ void smooth(const float *input, float *output, size_t count) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i + 1 < count) output[i] = (input[i] + input[i + 1]) / 2;
}

static void handle(std::vector<float> &samples, size_t count, int sample_rate) {
    size_t bytes = count * sizeof(float);
    float *input, *output;
    check(cudaMalloc(&input, bytes));
    check(cudaMemcpy(input, samples.data(), bytes, cudaMemcpyHostToDevice));
    if (sample_rate != 48000) {
        if (fixed) check(cudaFree(input));
        throw std::invalid_argument("unsupported sample rate");
    }
    check(cudaMalloc(&output, bytes));
    smooth<<<(count + 255) / 256, 256>>>(input, output, count);
    check(cudaMemcpy(samples.data(), output, bytes, cudaMemcpyDeviceToHost));
    check(cudaFree(output));
    check(cudaFree(input));
}

int main(int argc, char **argv) {
    fixed = argc > 1 && std::string(argv[1]) == "fixed";
    std::mt19937 random(1);
    std::vector<float> samples(3 << 20);
    int refused = 0;
    for (int request = 0; request < 1000; request++) {
        size_t count = (1 << 20) + random() % (2 << 20);
        try {
            handle(samples, count, random() % 16 ? 48000 : 44100);
        } catch (const std::invalid_argument &) {
            refused++;
        }
    }
    std::printf("%d refused\n", refused);
}
