#include "context.h"
#include "device.h"

enum { MAX_DEPTH = 32 };
static __thread Handle stack[MAX_DEPTH];
static __thread int depth;

static void start(Context *context) {
    static uint64_t last_id;
    LOCKED;
    if (context->id) return;
    context->id = ++last_id;
    Usage *usage = device_usage(context->device);
    if (!usage->contexts++) usage->opened_ns = wall_ns();
}

static void stop(Context *context) {
    LOCKED;
    if (!context->id) return;
    object_delete_children(context);
    context->id = 0;
    device_usage(context->device)->contexts--;
}

Handle context_top(void) { return depth ? stack[depth - 1] : NULL; }

Status context_current(Context **out) {
    if (!depth && platform.is_hip && device_count()) context_push(context_primary(0));
    if (!depth) return INVALID_CONTEXT;
    return context_resolve(context_top(), out) ? CONTEXT_IS_DESTROYED : OK;
}

Status context_resolve(Handle handle, Context **out) {
    if (!handle) return context_current(out);
    Context *context = *out = object_get(CONTEXT, handle);
    if (!context) return INVALID_CONTEXT;
    if (context->id) return OK;
    // A primary context that was reset starts again on its next use, if someone still holds it.
    if (!context->retains && !platform.is_hip) return CONTEXT_IS_DESTROYED;
    start(context);
    return OK;
}

Status context_push(Handle handle) {
    if (!object_get(CONTEXT, handle)) return INVALID_CONTEXT;
    if (depth == MAX_DEPTH) return OUT_OF_MEMORY;
    stack[depth++] = handle;
    return OK;
}

Status context_pop(Out out) {
    if (!depth) return INVALID_CONTEXT;
    give(out, stack[--depth]);
    return OK;
}

Status context_set_current(Handle handle) {
    if (handle && !object_get(CONTEXT, handle)) return INVALID_CONTEXT;
    context_pop(NULL);
    return handle ? context_push(handle) : OK;
}

static Context *new_context(int device) {
    Context *context = object_new(CONTEXT, sizeof *context, NULL, NULL);
    context->device = device;
    return context;
}

Status context_create(Out out, int device) {
    if (device_check(device)) return INVALID_DEVICE;
    Context *context = new_context(device);
    start(context);
    return context_push(context) ?: give(out, context);
}

Status context_destroy(Handle handle) {
    LOCKED;
    Context *context = object_get(CONTEXT, handle);
    if (!context || context->primary) return INVALID_CONTEXT;
    if (context_top() == context) context_pop(NULL);
    stop(context);
    object_delete(context);
    return OK;
}

Context *context_primary(int device) {
    static Context *primaries[MAX_DEVICES];
    LOCKED;
    if (!primaries[device]) {
        primaries[device] = new_context(device);
        primaries[device]->primary = true;
    }
    return primaries[device];
}

Status context_retain_primary(Out out, int device) {
    LOCKED;
    if (device_check(device)) return INVALID_DEVICE;
    Context *context = context_primary(device);
    context->retains++;
    start(context);
    return give(out, context);
}

Status context_release_primary(int device) {
    LOCKED;
    if (device_check(device)) return INVALID_DEVICE;
    Context *context = context_primary(device);
    if (!context->retains) return INVALID_CONTEXT;
    if (!--context->retains) stop(context);
    return OK;
}

Status context_reset_primary(int device) {
    if (device_check(device)) return INVALID_DEVICE;
    stop(context_primary(device));
    return OK;
}
