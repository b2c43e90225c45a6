// Every kind of ROCTX range and mark.
#include "check.h"
#include <hip/hip_runtime_api.h>
#include <roctracer/roctx.h>

int main(void) {
    printf("%d\n", roctxRangePushA("outer"));
    CHECK(hipMalloc(&(void *){0}, 1));
    roctxMarkA("mark");
    roctxRangeStop(roctxRangeStartA("range"));
    printf("%d\n", roctxRangePop());
}
