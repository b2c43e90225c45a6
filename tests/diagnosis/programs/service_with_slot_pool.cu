// Threads serve requests from a pool of slots, each with a stream, events and a scratch buffer.
// Healthy: the pool stops at 16 slots, and a buffer doubles only up to the largest request.
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

__global__ void normalize(float *samples, size_t count) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) samples[i] = tanhf(samples[i]);
}

struct Slot {
    cudaStream_t stream;
    cudaEvent_t started, done;
    float *scratch = nullptr;
    size_t capacity = 0;

    Slot() {
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        check(cudaEventCreate(&started));
        check(cudaEventCreate(&done));
    }
    ~Slot() {
        cudaFree(scratch);
        cudaEventDestroy(done);
        cudaEventDestroy(started);
        cudaStreamDestroy(stream);
    }
    void reserve(size_t count) {
        if (count <= capacity) return;
        check(cudaFree(scratch));
        for (capacity = 1 << 18; capacity < count;)
            capacity *= 2;
        check(cudaMalloc(&scratch, capacity * sizeof(float)));
    }
};

class Pool {
    std::mutex mutex;
    std::deque<std::unique_ptr<Slot>> idle;
    int made = 0;

  public:
    std::unique_ptr<Slot> take() {
        std::lock_guard<std::mutex> lock(mutex);
        if (made < 16) {
            made++;
            return std::make_unique<Slot>();
        }
        auto slot = std::move(idle.front());
        idle.pop_front();
        return slot;
    }
    void give(std::unique_ptr<Slot> slot) {
        std::lock_guard<std::mutex> lock(mutex);
        idle.push_back(std::move(slot));
    }
};

static void serve(Pool &pool, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<float> request(4 << 20);
    for (int served = 0; served < 200; served++) {
        size_t count = 1 + random() % request.size();
        auto slot = pool.take();
        slot->reserve(count);
        check(cudaEventRecord(slot->started, slot->stream));
        check(cudaMemcpyAsync(slot->scratch, request.data(), count * sizeof(float),
                              cudaMemcpyHostToDevice, slot->stream));
        normalize<<<(count + 255) / 256, 256, 0, slot->stream>>>(slot->scratch, count);
        check(cudaMemcpyAsync(request.data(), slot->scratch, count * sizeof(float),
                              cudaMemcpyDeviceToHost, slot->stream));
        check(cudaEventRecord(slot->done, slot->stream));
        check(cudaEventSynchronize(slot->done));
        pool.give(std::move(slot));
    }
}

int main() {
    Pool pool;
    std::vector<std::thread> threads;
    for (unsigned seed = 0; seed < 4; seed++)
        threads.emplace_back(serve, std::ref(pool), seed);
    for (auto &thread : threads)
        thread.join();
}
