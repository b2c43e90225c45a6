// What the files of libcuda.so.1 share.
#include "copy3d.h"
#include "kernel.h"
#include "memory.h"
#include <pthread.h>
#include <string.h>

enum { INVALID_DEVICE = 101, INVALID_CONTEXT = 201, ILLEGAL_STATE = 401, NOT_FOUND = 500 };
enum {
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED,
    CAPTURE_MERGE,
    CAPTURE_UNMATCHED,
    CAPTURE_IMPLICIT = 906,
    CAPTURED_EVENT,
    CAPTURE_WRONG_THREAD
};
#define OK(name)                                                                                   \
    int name() { return 0; }

typedef struct {
    int device;
} Context;
extern __thread Context *rig_current;
static inline int current_device(void) { return rig_current ? rig_current->device : 0; }

// A node is one piece of stream work, whether it runs now or from a graph.
enum { KERNEL_NODE, COPY_NODE, MEMSET_NODE, ALLOC_NODE = 10, FREE_NODE };
typedef struct {
    Kernel *kernel;
    unsigned grid[3], block[3], shared;
    void **args, **extra;
} Launch; // CUDA_KERNEL_NODE_PARAMS_v1
typedef struct Node {
    int type;
    Launch launch;
    void *to;
    const void *from;
    size_t size;
    struct Node *origin;
} Node;
typedef struct {
    Node **nodes;
    size_t count;
    uint64_t flags;
} Graph;
Node *rig_add_node(Graph *graph, const Node *node);
int rig_run(const Node *node);

typedef struct Capture Capture;
typedef struct {
    unsigned flags;
    Capture *capture;
} Stream;
typedef struct {
    long ns;
    Capture *capture;
} Event;
#define LEGACY ((Stream *)1)
#define PER_THREAD ((Stream *)2)
// Each defines a function and its per-thread twin, in which the null stream is the calling thread's
// own.
#define ON_STREAM(name, params, ...)                                                               \
    int name params { return __VA_ARGS__; }                                                        \
    int name##_ptsz params {                                                                       \
        stream = stream ?: PER_THREAD;                                                             \
        return __VA_ARGS__;                                                                        \
    }
#define ON_DEFAULT_STREAM(name, params, ...)                                                       \
    int name params {                                                                              \
        Stream *stream = LEGACY;                                                                   \
        return __VA_ARGS__;                                                                        \
    }                                                                                              \
    int name##_ptds params {                                                                       \
        Stream *stream = PER_THREAD;                                                               \
        return __VA_ARGS__;                                                                        \
    }

int rig_submit(Stream *stream, const Node *node);
Capture *rig_capture_of(Stream *stream);
int rig_join_capture(Stream *stream, Event *event);
// Each returns 0, or invalidates the captures that forbid the call and returns the error.
int rig_check_unsafe(void);
int rig_check_context_wait(void);
int rig_check_stream_wait(Stream *stream);
int rig_check_event_wait(Event *event);

void rig_shrink_pools(void);
