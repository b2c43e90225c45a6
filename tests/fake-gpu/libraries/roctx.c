// libroctx64: with no tool attached, the real one too only counts.
#include <roctracer/roctx.h>

static __thread int depth;

void roctxMarkA(const char *message) {}
int roctxRangePushA(const char *message) { return depth++; }
#pragma GCC diagnostic ignored "-Wmissing-prototypes" // AMD declares it with empty parentheses
int roctxRangePop(void) { return depth ? --depth : -1; }
void roctxRangeStop(roctx_range_id_t id) {}

roctx_range_id_t roctxRangeStartA(const char *message) {
    static roctx_range_id_t last;
    return __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED);
}
