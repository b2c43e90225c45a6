// Frees only the results of even steps.
#include "faults.h"

int main(int argc, char **argv) {
    int is_fixed = argc > 1;
    start_gpu();
    for (int step = 0; step < 40; step++) {
        WORK(100);
        ALLOCATE(result, 8); // fault
        use(result);
        if (step % 2 == 0 || is_fixed) cuMemFree(result);
    }
}
