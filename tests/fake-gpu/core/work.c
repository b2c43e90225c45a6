#include "work.h"
#include "capture.h"
#include "clock.h"
#include "device.h"
#include "graph.h"
#include "memory.h"
#include "module.h"
#include "pool.h"

Status work_check(const Work *work) {
    switch (work->type) {
    case LAUNCH_WORK:
        return require(kernel_of_either_kind(work->launch.kernel), INVALID_HANDLE)
                   ?: require(!work->launch.arguments || !work->launch.extra, INVALID_VALUE);
    case COPY_WORK: return copy_check(&work->copy);
    case HOST_WORK: return require(work->host.function, INVALID_VALUE);
    case CHILD_GRAPH_WORK: return require(object_get(GRAPH, work->graph), INVALID_VALUE);
    case WAIT_EVENT_WORK:
    case RECORD_EVENT_WORK: return event_check(work->event);
    default: return OK;
    }
}

Status work_plan_allocation(Work *out, size_t size, int device) {
    LOCKED;
    Status error = require(size, INVALID_VALUE) ?: device_check(device);
    if (error) return error;
    Range *range = arena_take(DEVICE_SPACE, size);
    if (!range) return OUT_OF_MEMORY;
    *out = (Work){ALLOCATE_WORK, .memory = {range->address, size, device}};
    return OK;
}

static Status allocate(const void *address, size_t size, int device) {
    LOCKED;
    Allocation *made, wanted = {.range = arena_find(address),
                                .origin = FROM_GRAPH,
                                .device = device,
                                .charge = {DEVICE_MEMORY, device, size},
                                .pool = pool_for_graphs(device)};
    // The last launch's memory must have been freed.
    return wanted.range->user ? INVALID_VALUE : allocation_new(&made, wanted, size, NULL);
}

static Status launch(const Launch *launch, const Context *context) {
    const Kernel *kernel = launch->kernel;
    if (kernel->context_id && kernel->context_id != context->id) return INVALID_HANDLE;
    Dimensions grid = launch->grid;
    ledger_count(LAUNCHES);
    clock_advance(context->device, (long)grid.x * grid.y * grid.z * NS_PER_BLOCK);
    return OK;
}

static Status run(const Work *work, Handle handle, const Stream *stream) {
    switch (work->type) {
    case LAUNCH_WORK: return launch(&work->launch, stream->context);
    case CHILD_GRAPH_WORK: return graph_submit_nodes(work->graph, handle);
    case FREE_WORK: return memory_free_ordered(work->memory.address);
    case ALLOCATE_WORK:
        return allocate(work->memory.address, work->memory.size, work->memory.device);
    case COPY_WORK: copy_run(&work->copy, stream->context->device); break;
    case FILL_WORK: ledger_count(MEMSETS); break;
    case HOST_WORK: work->host.function(work->host.data); break;
    case RECORD_EVENT_WORK: event_stamp(work->event); break;
    default: break;
    }
    return OK;
}

Status work_submit(Handle handle, const Work *work) {
    Stream *stream;
    Status error = stream_resolve(handle, &stream) ?: work_check(work);
    if (error) return error;
    if (capture_includes(stream)) return capture_add(stream, work);
    return capture_check_legacy(stream) ?: run(work, handle, stream);
}

Status work_submit_and_wait(Handle stream, const Work *work) {
    return stream_query(stream) ?: work_submit(stream, work);
}
