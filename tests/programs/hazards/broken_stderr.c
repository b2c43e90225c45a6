// Starts with a stderr that nobody reads, where a write raises SIGPIPE.
#include "hazard.h"

int main(int argc, char **argv) {
    int ends[2];
    if (argc > 1) return churn(10), 0;
    CHECK(pipe2(ends, O_CLOEXEC) == 0 && dup2(ends[1], 2) == 2);
    signal(SIGPIPE, SIG_DFL);
    return execl(argv[0], argv[0], "again", (char *)0);
}
