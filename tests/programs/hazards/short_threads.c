// 10,000 threads, four at a time, whose first call frees an earlier one's block.
#include "hazard.h"

static void *replace(void *block) {
    give(block);
    return take(5001);
}

int main(void) {
    void *blocks[4];
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        blocks[i] = take(5001);
    for (int round = 0; round < 2500; round++) {
        for (int i = 0; i < 4; i++)
            threads[i] = start_thread(replace, blocks[i]);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], &blocks[i]);
    }
    for (int i = 0; i < 4; i++)
        give(blocks[i]);
}
