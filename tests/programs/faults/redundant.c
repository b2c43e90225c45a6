// Allocates a second buffer when the first is spent.
#include "faults.h"

int main(int argc, char **argv) {
    int is_fixed = argc > 1;
    start_gpu();
    ALLOCATE(first, 128);
    use(first);
    if (is_fixed) {
        use(first);
    } else {
        WORK(128); // fault
    }
    cuMemFree(first);
}
