// Fails to exec, goes on, and then execs itself with more arguments than registers hold.
#include "hazard.h"

int main(int argc, char **argv) {
    churn(400);
    if (argc > 1) return printf("%d %s\n", argc, argv[argc - 1]) < 0;
    CHECK(execlp("no such program", "name", (char *)0) == -1 && errno == ENOENT);
    churn(400);
    execl(argv[0], argv[0], "1", "2", "3", "4", "5", "6", "7", "8", "9", (char *)0);
    return 1;
}
