// Starts copies of itself by vfork, posix_spawn and system.
#include "hazard.h"
#include <spawn.h>

int main(int argc, char **argv) {
    churn(20);
    if (argc > 1) return puts(argv[1]) < 0;
    pid_t child = vfork();
    if (!child) _exit(0);
    check_child(child);
    if (!(child = vfork())) _exit(execl(argv[0], argv[0], "vfork", (char *)0));
    check_child(child);
    CHECK(posix_spawn(&child, argv[0], 0, 0, (char *[]){argv[0], "spawn", 0}, environ) == 0);
    check_child(child);
    setenv("SELF", argv[0], 1);
    CHECK(system("\"$SELF\" system") == 0);
    churn(20);
}
