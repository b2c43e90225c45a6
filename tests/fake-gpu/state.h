// What NVML sees of a process. The file named by RIG_STATE is MAX_PROCESSES of these; pid 0 is a
// free one.
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MAX_DEVICES = 8, MAX_PROCESSES = 64 };
typedef struct {
    long contexts, bytes, busy_ns, opened_ns;
} Usage;
typedef struct {
    int pid;
    double hidden_mb_per_s;
    Usage on[MAX_DEVICES];
} Process;
extern Process *rig_self;

static inline int device_count(void) {
    const char *n = getenv("RIG_DEVICES");
    return n ? atoi(n) : 1;
}
static inline size_t device_bytes(void) {
    const char *mib = getenv("RIG_CAPACITY_MB");
    return (mib ? atol(mib) : 8192) << 20;
}
static inline long wall_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}
static inline int is_running(int pid) { return pid && !kill(pid, 0); }

static inline Process *map_state(void) {
    const char *path = getenv("RIG_STATE");
    size_t size = MAX_PROCESSES * sizeof(Process);
    int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd < 0) return NULL;
    Process *table =
        ftruncate(fd, size) ? MAP_FAILED : mmap(0, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return table == MAP_FAILED ? NULL : table;
}
