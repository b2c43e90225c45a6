// A service with an arena of its own. With an argument, it never gives one kind of block back.
#include <cuda_runtime.h>

#include <cstdlib>
#include <vector>

class Arena {
    static constexpr size_t CHUNK = 64 << 20, BLOCK = 8 << 20;
    std::vector<char *> spare;

    __attribute__((noinline)) void grow() {
        char *chunk;
        if (cudaMalloc(reinterpret_cast<void **>(&chunk), CHUNK)) exit(1);
        for (size_t at = 0; at < CHUNK; at += BLOCK)
            spare.push_back(chunk + at);
    }

  public:
    __attribute__((noinline)) char *take() {
        if (spare.empty()) grow();
        char *block = spare.back();
        spare.pop_back();
        return block;
    }

    void give(char *block) { spare.push_back(block); }
};

int main(int argc, char **) {
    Arena arena;
    for (int request = 0; request < 200; request++) {
        char *scratch = arena.take();
        cudaMemset(scratch, 0, 4096);
        arena.give(scratch);
        char *answer = arena.take();
        cudaMemset(answer, 0, 4096);
        if (argc == 1) arena.give(answer);
    }
}
