"""RMM's real pool. Its wheel has a static runtime, so the upstream resource calls the driver."""

import rmm
from cuda.bindings import driver

driver.cuInit(0)
driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
upstream = rmm.mr.CallbackMemoryResource(
    lambda size, _: int(driver.cuMemAlloc(size)[1]),
    lambda address, *_: driver.cuMemFree(address),
)
pool = rmm.mr.PoolMemoryResource(upstream, initial_pool_size=16 << 20)
kept = [pool.allocate(8 << 20) for _ in range(100)]
