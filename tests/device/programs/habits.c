// argv[1] names one way to use a device well or badly.
#include "either.h"
#include <unistd.h>

#define IS(name) (!strcmp(argv[1], name))

int main(int argc, char **argv) {
    if (IS("stray") || IS("two_devices")) {
        on_device(4 * MIB); // before choosing a device
        if (IS("two_devices")) {
            Function first = kernel("first");
            for (int turn = 0; turn < 30; turn++)
                LAUNCH(first, 1, 32, 0, NULL);
        }
        OK(GPU(SetDevice)(1));
    }
    Function work = kernel("work");
    char *buffer = on_device(8 * MIB);
    char *host = IS("pageable") ? calloc(8, MIB) : pinned(8 * MIB);

    if (IS("linger") && write(1, "ready", 5) > 0) pause();

    void *refused;
    if (IS("full") || IS("refused")) on_device(900 * MIB); // fills the card
    if (IS("refused") && !GPU(Malloc)(&refused, 500 * MIB)) return 1;
    (void)GPU(GetLastError)();

    for (int turn = 0; turn < 40; turn++) {
        if (IS("pageable") || IS("pinned"))
            OK(GPU(Memcpy)(buffer, host, 8 * MIB, GPU(MemcpyHostToDevice))); // one large copy
        for (int part = 0; IS("tiny") && part < 50; part++)
            OK(GPU(Memcpy)(buffer + 64 * part, host, 64, GPU(MemcpyHostToDevice))); // a tiny copy
        LAUNCH(work, 1, 32, 0, NULL);
        if (IS("churn")) {
            char *scratch = on_device((1 + turn % 4) * 400 * MIB);
            usleep(20000);
            OK(GPU(Free)(scratch));
        }
        if (IS("growing")) on_device(16 * MIB);
        if (IS("steady") || IS("churn") || IS("growing")) usleep(40000);
        OK(GPU(DeviceSynchronize)());
    }
    OK(GPU(Free)(buffer));
}
