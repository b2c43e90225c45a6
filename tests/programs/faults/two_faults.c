// Has two spent inputs. Their savings do not add up, because a later phase takes over as the peak.
#include "faults.h"

int main(int argc, char **argv) {
    int is_fixed = argc > 1;
    start_gpu();
    ALLOCATE(images, 150);
    use(images);
    if (is_fixed) cuMemFree(images);
    ALLOCATE(labels, 100);
    use(labels);
    if (is_fixed) cuMemFree(labels);
    WORK(300);
    if (!is_fixed) cuMemFree(images), cuMemFree(labels);
    WORK(380);
}
