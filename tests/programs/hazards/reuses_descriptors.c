// Closes every descriptor, and later makes every one a file of its own.
#include "hazard.h"
#include <sys/stat.h>

int main(void) {
    churn(100);
    int lowest = open("/dev/null", O_RDONLY);
    printf("the lowest free descriptor is %d\n", lowest);
    for (int fd = 3; fd < 1000; fd++)
        close(fd);
    churn(1000);
    int own = open("own", O_RDWR | O_CREAT, 0600);
    for (int fd = own + 1; fd < 1000; fd++)
        dup2(own, fd);
    churn(1000);
    struct stat status;
    CHECK(fstat(own, &status) == 0 && status.st_size == 0);
}
