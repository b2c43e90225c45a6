// Runs a shell command, such as one that truncates the log, between GPU calls.
#include "hazard.h"

int main(int argc, char **argv) {
    churn(2000);
    CHECK(system(argv[1]) == 0);
    churn(2000);
    puts("went on");
}
