// A HIP query engine loads a kernel for each query, and runs it over a column.
// The fault: it never unloads the modules.
#include <cstdio>
#include <cstdlib>
#include <hip/hip_runtime_api.h>
#include <string>

constexpr size_t COLUMN_BYTES = 128 << 20, RESULT_BYTES = 1 << 20;

static void check(hipError_t status) {
    if (status == hipSuccess) return;
    std::fprintf(stderr, "HIP error %d\n", status);
    std::exit(1);
}

static long run_query(const std::string &code, void *column, bool unload) {
    hipModule_t module;
    hipFunction_t filter;
    void *result;
    long matches;
    check(hipModuleLoadData(&module, code.c_str()));
    check(hipModuleGetFunction(&filter, module, "filter"));
    check(hipMalloc(&result, RESULT_BYTES));
    void *arguments[] = {&column, &result};
    check(hipModuleLaunchKernel(filter, 1024, 1, 1, 256, 1, 1, 0, nullptr, arguments, nullptr));
    check(hipMemcpy(&matches, result, sizeof matches, hipMemcpyDeviceToHost));
    check(hipFree(result));
    if (unload) check(hipModuleUnload(module));
    return matches;
}

int main(int argc, char **argv) {
    bool fixed = argc > 1 && std::string(argv[1]) == "fixed";
    void *column;
    check(hipMalloc(&column, COLUMN_BYTES));
    check(hipMemset(column, 0, COLUMN_BYTES));
    long matches = 0;
    for (int query = 0; query < 800; query++)
        matches += run_query("a stand-in for code object " + std::to_string(query), column, fixed);
    std::printf("%ld matches\n", matches);
    check(hipFree(column));
}
