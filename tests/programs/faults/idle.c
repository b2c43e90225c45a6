// Keeps a table on the device between its first step and its last.
#include "faults.h"

int main(int argc, char **argv) {
    int is_fixed = argc > 1;
    start_gpu();
    ALLOCATE(table, 120); // fault
    use(table);
    if (is_fixed) cuMemFree(table);
    for (int step = 0; step < 3100; step++)
        WORK(200);
    if (is_fixed && cuMemAlloc(&table, 120 * MIB)) return 1;
    use(table);
    cuMemFree(table);
}
