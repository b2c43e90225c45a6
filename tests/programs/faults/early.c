// Allocates its output before a phase that does not need it.
#include "faults.h"

int main(int argc, char **argv) {
    int is_fixed = argc > 1;
    start_gpu();
    if (is_fixed) WORK(300);
    ALLOCATE(output, 200); // fault
    if (!is_fixed) WORK(300);
    use(output);
    cuMemFree(output);
}
