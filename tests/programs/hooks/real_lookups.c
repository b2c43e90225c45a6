// For each row of a table of lookups that the driver has, prints the export that it should give,
// the library that holds the answer, and whether `dlsym` of that export gives the same.
#define _GNU_SOURCE
#include "check.h"
#include <dlfcn.h>

int main(int count, char **arguments) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *answer;
    int (*look_up)(const char *, void **, int, long, int *) = dlsym(driver, "cuGetProcAddress_v2");
    FILE *table = fopen(arguments[1], "r");
    char base[100], export[100];
    int flags, version;
    REQUIRE(look_up && table && fgets(base, sizeof base, table));
    while (fscanf(table, "%99s %d %d %99s", base, &flags, &version, export) == 4) {
        Dl_info owner;
        if (look_up(base, &answer, version, flags, NULL) || !answer) continue;
        REQUIRE(dladdr(answer, &owner));
        const char *verdict = answer == dlsym(driver, export) ? "same" : "different";
        printf("%s %s %s\n", export, basename(owner.dli_fname), verdict);
    }
}
