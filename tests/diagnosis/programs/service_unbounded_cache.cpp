// Threads serve thumbnails, and cache each decoded picture on the device. The buffers free
// themselves. The fault: the cache has no bound, so it grows until the service shuts down.
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime_api.h>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

constexpr size_t PICTURE_BYTES = 6 << 20, THUMBNAIL_BYTES = 64 << 10;

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

struct DeviceBuffer {
    void *data;

    explicit DeviceBuffer(size_t bytes) { check(cudaMalloc(&data, bytes)); }
    DeviceBuffer(const DeviceBuffer &) = delete;
    ~DeviceBuffer() { cudaFree(data); }
};

class Pictures {
    std::mutex mutex;
    std::map<int, std::shared_ptr<DeviceBuffer>> cache;
    std::vector<char> decoded = std::vector<char>(PICTURE_BYTES);
    bool bounded;

  public:
    explicit Pictures(bool bounded) : bounded(bounded) {}

    std::shared_ptr<DeviceBuffer> get(int id) {
        std::lock_guard<std::mutex> lock(mutex);
        if (auto found = cache.find(id); found != cache.end()) return found->second;
        if (bounded && cache.size() == 24) cache.erase(cache.begin());
        auto picture = std::make_shared<DeviceBuffer>(PICTURE_BYTES);
        check(cudaMemcpy(picture->data, decoded.data(), PICTURE_BYTES, cudaMemcpyHostToDevice));
        return cache[id] = picture;
    }
};

static void serve(Pictures &pictures, int thread) {
    std::vector<char> reply(THUMBNAIL_BYTES);
    for (int request = 0; request < 300; request++) {
        auto picture = pictures.get(request / 3 * 3 + thread);
        DeviceBuffer thumbnail(THUMBNAIL_BYTES);
        check(cudaMemcpy(thumbnail.data, picture->data, THUMBNAIL_BYTES, cudaMemcpyDeviceToDevice));
        check(cudaMemcpy(reply.data(), thumbnail.data, THUMBNAIL_BYTES, cudaMemcpyDeviceToHost));
    }
}

int main(int argc, char **argv) {
    Pictures pictures(argc > 1 && std::string(argv[1]) == "fixed");
    std::vector<std::thread> threads;
    for (int thread = 0; thread < 3; thread++)
        threads.emplace_back(serve, std::ref(pictures), thread);
    for (auto &thread : threads)
        thread.join();
}
