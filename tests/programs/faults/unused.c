// Allocates a buffer for a path that never runs.
#include "faults.h"

int main(int argc, char **argv) {
    int is_fixed = argc > 1;
    start_gpu();
    if (!is_fixed) {
        ALLOCATE(debug, 150); // fault
    }
    WORK(300);
}
