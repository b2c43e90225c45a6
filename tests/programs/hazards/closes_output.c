// Closes stdout and stderr before its first GPU call, and stderr's number is reused.
#include "hazard.h"
#include <sys/stat.h>

int main(void) {
    close(1);
    int own = open("own", O_RDWR | O_CREAT, 0600);
    dup2(own, 2);
    close(own);
    churn(100);
    CHECK(write(1, "stray", 5) == -1);
    struct stat status;
    CHECK(fstat(2, &status) == 0 && status.st_size == 0);
}
