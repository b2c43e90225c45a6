// Launches for a second and a half.
#include "driver.h"
#include <unistd.h>

int main(void) {
    use_device(0);
    CUfunction touch = kernel_from(PTX, "touch");
    CUdeviceptr block = new_block(MIB);
    for (int i = 0; i < 150; i++) {
        launch(touch, 1, block, NULL);
        usleep(10000);
    }
}
