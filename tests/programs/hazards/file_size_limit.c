// Lowers RLIMIT_FSIZE to so many bytes, past which a write raises SIGXFSZ.
#include "hazard.h"
#include <sys/resource.h>

int main(int argc, char **argv) {
    signal(SIGXFSZ, SIG_DFL);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){atol(argv[1]), atol(argv[1])}) == 0);
    churn(2000);
    puts("went on");
}
