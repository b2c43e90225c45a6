// Opens each library that is named, and calls its `work`. `global`, `local` and `close` apply to
// those that follow.
#include "check.h"
#include <dlfcn.h>
#include <sys/mman.h>

int main(int count, char **arguments) {
    int scope = RTLD_LOCAL, closing = 0;
    for (char **word = arguments + 1; *word; word++) {
        if (!strchr(*word, '/')) {
            scope = strcmp(*word, "global") ? RTLD_LOCAL : RTLD_GLOBAL;
            closing = !strcmp(*word, "close");
            continue;
        }
        void *library = dlopen(*word, RTLD_NOW | scope);
        REQUIRE(library);
        int (*work)(void) = dlsym(library, "work");
        printf("%d\n", work());
        if (!closing) continue;
        // The next library must not land where this one's runtime was.
        size_t runtime = (size_t)dlsym(library, "cudaRuntimeGetVersion") & -4096;
        CHECK(dlclose(library));
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
        REQUIRE(mmap((void *)runtime, 4096, PROT_NONE, flags, -1, 0) != MAP_FAILED);
    }
}
