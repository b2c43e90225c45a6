// Has one batch that is far larger than the rest.
#include "faults.h"

int main(int argc, char **argv) {
    int is_fixed = argc > 1;
    start_gpu();
    for (int step = 0; step < 20; step++) {
        WORK(step == 12 && !is_fixed ? 700 : 100); // fault
    }
}
