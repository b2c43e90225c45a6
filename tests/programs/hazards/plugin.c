// A library that allocates as it loads and unloads, and in a frame of PAD bytes.
#include "hazard.h"

__attribute__((constructor)) static void on_load(void) { churn(2); }
__attribute__((destructor)) static void on_unload(void) { churn(2); }

void *plugin_allocate(void) {
    volatile char frame[PAD];
    frame[0] = 0;
    return (char *)take(PAD) + frame[0];
}
