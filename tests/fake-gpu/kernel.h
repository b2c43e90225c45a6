// A kernel handle, shared by the driver and runtime doubles. CUfunction and CUkernel both point at
// one.
#include <stddef.h>
#include <stdint.h>

enum { MAX_PARAMS = 64, LAYOUT_UNREAD = -2, LAYOUT_UNKNOWN = -1 };

typedef struct Kernel {
    const char *name;
    int params;
    uint16_t offset[MAX_PARAMS], size[MAX_PARAMS];
    const void *host_stub;
    const unsigned char *fatbin;
} Kernel;

void rig_read_layout(Kernel *kernel);
