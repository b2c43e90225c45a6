// Dies in the way that its first argument names, after so many allocations.
#include "hazard.h"
#include <sys/resource.h>

int main(int argc, char **argv) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    churn(atoi(argv[2]));
    // The end of a child that shares our memory is not ours.
    if (!vfork()) _exit(0);
    if (!strcmp(argv[1], "abort")) abort();
    if (!strcmp(argv[1], "fault"))
        *(volatile int *)mmap(0, 1, 0, MAP_PRIVATE | MAP_ANON, -1, 0) = 1;
    raise(SIGKILL);
}
