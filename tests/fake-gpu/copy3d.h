// CUDA_MEMCPY3D, shared by the driver and runtime doubles.
#include <stddef.h>

enum { HOST_MEMORY = 1, DEVICE_MEMORY = 2, UNIFIED_MEMORY = 4 };
typedef struct {
    size_t x, y, z, level;
    int type;
    char *host, *device;
    void *array, *reserved;
    size_t pitch, height;
} CopySide;
typedef struct {
    CopySide from, to;
    size_t width, height, depth;
} Copy3D;
