// Loads one library after another at the same address. Their frames differ in size.
#include "hazard.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
    void *first = 0;
    churn(1);
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        void *(*allocate)(void) = dlsym(library, "plugin_allocate");
        CHECK(!first || first == allocate);
        first = allocate;
        give(allocate());
        dlclose(library);
    }
}
