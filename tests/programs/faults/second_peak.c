// As late.c, but once that is fixed, a later phase is the peak.
#include "faults.h"

int main(int argc, char **argv) {
    int is_fixed = argc > 1;
    start_gpu();
    ALLOCATE(input, 200); // fault
    use(input);
    if (is_fixed) cuMemFree(input);
    WORK(300);
    if (!is_fixed) cuMemFree(input);
    WORK(420);
}
