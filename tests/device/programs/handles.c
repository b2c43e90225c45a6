// Makes handles of one KIND in each of TURNS turns: `handles HABIT KIND [TURNS]`.
#include "either.h"
#include <pthread.h>

typedef struct {
    Stream stream;
    Event event;
    GPU(Graph_t) graph;
    GPU(GraphExec_t) exec;
    GPU(MemPool_t) pool;
    Module module;
} Handles;

static const char *habit, *kind;
static int turns = 600;
static char *buffer;
static Stream common;
static Handles *kept;

static int is(const char *word, const char *other) { return !strcmp(word, other); }

static Handles make(int variant) {
    Handles made = {.stream = common};
    if (is(kind, "stream")) OK(GPU(StreamCreate)(&made.stream));                    // stream
    if (is(kind, "stream") || is(kind, "event")) OK(GPU(EventCreate)(&made.event)); // event
    if (is(kind, "graph") || is(kind, "graph_exec")) {
        OK(GPU(StreamBeginCapture)(common, GPU(StreamCaptureModeRelaxed)));
        OK(GPU(MemsetAsync)(buffer, 0, MIB, common));
        OK(GPU(StreamEndCapture)(common, &made.graph));                // graph
        OK(GPU(GraphInstantiateWithFlags)(&made.exec, made.graph, 0)); // graph_exec
    }
    if (is(kind, "graph_exec")) {
        OK(GPU(GraphDestroy)(made.graph));
        made.graph = NULL;
    }
    if (is(kind, "pool")) {
        struct GPU(MemPoolProps) properties = {.allocType = GPU(MemAllocationTypePinned)};
        properties.location.type = GPU(MemLocationTypeDevice);
        OK(GPU(MemPoolCreate)(&made.pool, &properties)); // pool
    }
    if (is(kind, "module")) {
        char code[64];
        snprintf(code, sizeof code, ".entry work() { mov.u32 %%r1, %d; }", variant);
        OK(MODULE(LoadData)(&made.module, code)); // module
    }
    return made;
}

static void use(Handles handles) {
    if (handles.exec) OK(GPU(GraphLaunch)(handles.exec, handles.stream));
    if (handles.module) {
        Function work;
        OK(MODULE(GetFunction)(&work, handles.module, "work"));
        LAUNCH(work, 1, 32, 0, handles.stream);
    }
    OK(GPU(MemsetAsync)(buffer, 0, MIB, handles.stream));
    if (handles.event) OK(GPU(EventRecord)(handles.event, handles.stream));
    OK(GPU(StreamSynchronize)(handles.stream));
}

static void destroy(Handles handles) {
    if (handles.stream && handles.stream != common) OK(GPU(StreamDestroy)(handles.stream));
    if (handles.event) OK(GPU(EventDestroy)(handles.event));
    if (handles.graph) OK(GPU(GraphDestroy)(handles.graph));
    if (handles.exec) OK(GPU(GraphExecDestroy)(handles.exec));
    if (handles.pool) OK(GPU(MemPoolDestroy)(handles.pool));
    if (handles.module) OK(MODULE(Unload)(handles.module));
}

static void start(void) {
    buffer = on_device(MIB);
    common = new_stream(0);
}

static void *loop(void *unused) {
    OK(GPU(SetDevice)(0));
    int size = is(habit, "reuse") ? 1 : is(habit, "cache") || is(habit, "ring") ? turns / 3 : 0;
    for (int turn = 0; turn < turns; turn++) {
        if (is(habit, "resets") && turn % 200 == 199) {
            OK(GPU(DeviceReset)());
            start();
        }
        Handles own, *handles = size ? &kept[turn % size] : is(habit, "late") ? &kept[turn] : &own;
        if (is(habit, "ring")) destroy(*handles);
        if (!size || turn < size || is(habit, "ring"))
            *handles = make(is(habit, "distinct") * turn);
        use(*handles);
        if (is(habit, "destroy") || (is(habit, "error") && turn % 10)) destroy(*handles);
    }
    return NULL;
}

static void *own_set(void *unused) {
    OK(GPU(SetDevice)(0));
    Handles handles = make(0);
    for (int turn = 0; turn < 20; turn++)
        use(handles);
    return NULL;
}

static void in_threads(int count, void *(*work)(void *)) {
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        OK(pthread_create(&threads[i], NULL, work, NULL));
    for (int i = 0; i < count; i++)
        OK(pthread_join(threads[i], NULL));
}

int main(int argc, char **argv) {
    habit = argv[1], kind = argv[2];
    if (argc > 3) turns = atoi(argv[3]);
    kept = calloc(turns, sizeof *kept);
    start();
    if (is(habit, "threads")) {
        in_threads(4, loop);
    } else if (is(habit, "per_thread")) {
        in_threads(64, own_set);
    } else if (is(habit, "set_up")) {
        for (int i = 0; i < turns; i++)
            kept[i] = make(0);
        for (int i = 0; i < 50; i++)
            use(kept[i]);
    } else {
        loop(NULL);
    }
    for (int turn = 0; is(habit, "late") && turn < turns; turn++)
        destroy(kept[turn]);
    OK(GPU(Free)(buffer));
    if (getenv("RESET_AT_END")) OK(GPU(DeviceReset)());
}
