// UCX installs its hooks on the driver, and reports a free to its handler. Link with -lucm.
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <ucm/api/ucm.h>

static void report(ucm_event_type_t type, ucm_event_t *event, void *unused) {
    if (type == UCM_EVENT_MEM_TYPE_FREE) printf("UCX saw %p\n", event->mem_type.address);
}

int main(void) {
    if (!dlopen("libucm_cuda.so.0", RTLD_LAZY)) return puts(dlerror());
    int events = UCM_EVENT_MEM_TYPE_ALLOC | UCM_EVENT_MEM_TYPE_FREE;
    printf("status %d\n", ucm_set_event_handler(events, 0, report, 0));
    printf("free %d\n", cuMemFree(0x1000));
}
