// Moves this process's usage into the RIG_STATE file, where another process's NVML finds it.
#include "state.h"
#include <pthread.h>

// A forked child, and code that runs after the destructor, must not write to the shared record.
static void go_private(void) {
    static Process copy;
    copy = *rig_self, rig_self = &copy;
}

__attribute__((constructor)) static void join(void) {
    const char *drift = getenv("RIG_HIDDEN_MB_PER_S");
    Process *table = map_state(), *shared = NULL;
    for (int i = 0; table && i < MAX_PROCESSES; i++) {
        int pid = table[i].pid;
        if (pid == getpid()) table[i].pid = pid = 0; // left by the program that exec replaced
        if (!shared && !is_running(pid) &&
            __sync_bool_compare_and_swap(&table[i].pid, pid, getpid()))
            shared = &table[i];
    }
    if (shared) rig_self = shared;
    *rig_self = (Process){getpid(), drift ? atof(drift) : 0};
    pthread_atfork(NULL, NULL, go_private);
}

__attribute__((destructor)) static void leave(void) {
    Process *shared = rig_self;
    go_private();
    shared->pid = 0;
}
