// Two allocations through the driver's export, and one lookup by `dlsym`.
#include "driver.h"
#include <dlfcn.h>

int main(void) {
    use_device(0);
    new_block(1);
    new_block(2);
    REQUIRE(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"));
}
