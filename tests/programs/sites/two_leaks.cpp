// Two leaks that share every kind of wrapper: a function, an inlined template and a container.
// Each has a size of its own, and the comment on its line names that size in MiB.
#include <cuda_runtime.h>

#include <cstdlib>
#include <vector>

constexpr size_t MIB = 1 << 20;

__attribute__((noinline)) static void *grab(size_t size) {
    void *block = nullptr;
    if (cudaMalloc(&block, size) != cudaSuccess) abort();
    return block;
}

template <class T> struct OnDevice {
    using value_type = T;
    __attribute__((always_inline)) T *allocate(size_t count) {
        return static_cast<T *>(grab(count * sizeof(T)));
    }
    void deallocate(T *block, size_t) { cudaFree(block); }
};

namespace solver {

__attribute__((noinline)) void remember(std::vector<void *> &history) {
    history.push_back(grab(3 * MIB)); // leaks 3
}

__attribute__((always_inline)) inline void forget() {
    (new std::vector<char, OnDevice<char>>)->reserve(5 * MIB); // leaks 5
}

} // namespace solver

int main() {
    std::vector<void *> history;
    for (int step = 0; step < 24; step++) {
        void *scratch = grab(MIB);
        cudaMemset(scratch, 0, MIB);
        solver::remember(history);
        solver::forget();
        cudaFree(scratch);
    }
}
