// Prints its threads and its signal state, to which the shim must add nothing.
#include "hazard.h"

int main(void) {
    churn(2000);
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, "Threads", 7) || (!strncmp(line, "Sig", 3) && line[3] != 'Q'))
            fputs(line, stdout);
}
