// Every kind of NVTX range and mark. With an argument, it uses no GPU.
#define _GNU_SOURCE
#include "driver.h"
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

static nvtxEventAttributes_t *event(int type, nvtxMessageValue_t message) {
    static nvtxEventAttributes_t one;
    one =
        (nvtxEventAttributes_t){NVTX_VERSION, sizeof one, .messageType = type, .message = message};
    return &one;
}

static void python_package(void) {
    void (*scope)(const char *) = dlsym(RTLD_DEFAULT, "memtrace_scope");
    void (*step)(void) = dlsym(RTLD_DEFAULT, "memtrace_step");
    if (!scope) return;
    scope("mine");
    step();
    scope(NULL);
}

int main(int count, char **arguments) {
    nvtxRangePushA("over before the GPU is used");
    nvtxRangePop();
    nvtxMarkA("early");
    printf("%d\n", nvtxRangePushA("outer"));
    if (count == 1) use_device(0);
    nvtxMarkW(L"wide \x3c0");
    nvtxRangeEnd(nvtxRangeStartA("say \"when\"\n"));
    nvtxRangePushEx(event(NVTX_MESSAGE_TYPE_UNICODE, (nvtxMessageValue_t){.unicode = L"inner"}));
    nvtxRangePop();

    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxMessageValue_t registered = {.registered = nvtxDomainRegisterStringA(domain, "kept")};
    nvtxDomainRangePushEx(domain, event(NVTX_MESSAGE_TYPE_REGISTERED, registered));
    nvtxDomainMarkEx(domain, event(NVTX_MESSAGE_UNKNOWN, (nvtxMessageValue_t){0}));
    printf("%d\n", nvtxRangePop());
    nvtxDomainRangePop(domain);
    python_package();
}
