// Leaves its folder and clears its environment before its first GPU call.
#include "hazard.h"
#include <sys/stat.h>

int main(void) {
    mkdir("elsewhere", 0700);
    CHECK(chdir("elsewhere") == 0 && unsetenv("MEMTRACE_RUN_FOLDER") == 0);
    churn(1000);
    CHECK(chdir("..") == 0 && rmdir("elsewhere") == 0);
}
