// The simulator's strict rules, one function each. The argument names the rule to check.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(actual, expected) expect((long)(actual), (long)(expected), #actual, __LINE__)
#define OK(call) EXPECT(call, CUDA_SUCCESS)
enum { MIB = 1 << 20 };

static void expect(long actual, long expected, const char *text, int line) {
    if (actual == expected) return;
    fprintf(stderr, "line %d: %s is %ld, not %ld\n", line, text, actual, expected);
    exit(1);
}

static const char ptx[] =
    ".entry first(.param .u32 n, .param .align 8 .b8 view[24], .param .u64 .ptr .align 1 p)\n"
    ".maxnreg 40 { .shared .align 4 .b8 tile[512]; ld.shared.u32 r, [tile]; }\n"
    ".entry second() {}";

static CUcontext new_context(void) {
    CUcontext context;
    OK(cuCtxCreate(&context, NULL, 0, 0));
    return context;
}

static long used_bytes(void) {
    size_t free_bytes, total_bytes;
    OK(cuMemGetInfo(&free_bytes, &total_bytes));
    return total_bytes - free_bytes;
}

static CUfunction load_function(CUmodule *module, const char *name) {
    CUfunction function;
    OK(cuModuleLoadData(module, ptx));
    OK(cuModuleGetFunction(&function, *module, name));
    return function;
}

static CUresult launch(CUfunction function, unsigned blocks, CUstream stream) {
    return cuLaunchKernel(function, blocks, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}

static void kernels_and_functions_differ(void) {
    CUmodule module;
    CUlibrary library;
    CUkernel kernel;
    CUfunction function = load_function(&module, "second");
    OK(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "second"));
    const char *name;
    EXPECT(cuFuncGetName(&name, (CUfunction)kernel), CUDA_ERROR_INVALID_HANDLE);
    EXPECT(cuKernelGetName(&name, (CUkernel)function), CUDA_ERROR_INVALID_HANDLE);
    OK(launch(function, 1, NULL));
    OK(launch((CUfunction)kernel, 1, NULL));
    new_context();
    EXPECT(launch(function, 1, NULL), CUDA_ERROR_INVALID_HANDLE);
    OK(launch((CUfunction)kernel, 1, NULL));
}

static void ptx_gives_layouts_and_attributes(void) {
    CUmodule module;
    CUfunction function = load_function(&module, "first");
    size_t expected[][2] = {{0, 4}, {8, 24}, {32, 8}}, offset, size;
    for (int i = 0; i < 3; i++) {
        OK(cuFuncGetParamInfo(function, i, &offset, &size));
        EXPECT(offset, expected[i][0]);
        EXPECT(size, expected[i][1]);
    }
    EXPECT(cuFuncGetParamInfo(function, 3, &offset, &size), CUDA_ERROR_INVALID_VALUE);
    int registers, shared_bytes;
    OK(cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
    OK(cuFuncGetAttribute(&shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function));
    EXPECT(registers, 40);
    EXPECT(shared_bytes, 512);
    EXPECT(cuModuleGetFunction(&function, module, "third"), CUDA_ERROR_NOT_FOUND);
}

static void handles_are_reused_after_an_unload(void) {
    CUmodule module;
    CUfunction first = load_function(&module, "first");
    OK(cuModuleUnload(module));
    EXPECT(launch(first, 1, NULL), CUDA_ERROR_INVALID_HANDLE);
    EXPECT(load_function(&module, "second"), first);
}

static void virtual_memory_lives_while_mapped(void) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    OK(cuMemAddressReserve(&address, 8 * MIB, 0, 0, 0));
    OK(cuMemCreate(&handle, 4 * MIB, &properties, 0));
    OK(cuMemMap(address, 4 * MIB, 0, handle, 0));
    OK(cuMemMap(address + 4 * MIB, 4 * MIB, 0, handle, 0));
    OK(cuMemRelease(handle));
    OK(cuMemUnmap(address, 4 * MIB));
    EXPECT(used_bytes(), 4 * MIB);
    EXPECT(cuMemAddressFree(address, 8 * MIB), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemUnmap(address + 4 * MIB, 4 * MIB));
    EXPECT(used_bytes(), 0);
}

static void a_context_takes_only_its_own_plain_memory(void) {
    CUdeviceptr outer, plain, pooled;
    CUevent event;
    OK(cuMemAlloc(&outer, 1));
    CUcontext inner = new_context();
    OK(cuMemAlloc(&plain, 20));
    OK(cuMemAllocAsync(&pooled, 300, NULL));
    OK(cuEventCreate(&event, 0));
    OK(cuCtxDestroy(inner));
    EXPECT(used_bytes(), 301);
    EXPECT(cuMemFree(plain), CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuEventQuery(event), CUDA_ERROR_INVALID_HANDLE);
}

// With RIG_CONTEXT_MB=100 and RIG_HIDDEN_MB=7.
static void a_context_takes_memory_that_no_call_reports(void) {
    EXPECT(used_bytes(), 107 * MIB);
    new_context();
    EXPECT(used_bytes(), 207 * MIB);
}

static void only_another_process_opens_an_ipc_handle(void) {
    CUdeviceptr block, first, second;
    CUipcMemHandle handle;
    OK(cuMemAlloc(&block, MIB));
    OK(cuIpcGetMemHandle(&handle, block));
    EXPECT(cuIpcOpenMemHandle(&first, handle, 1), CUDA_ERROR_INVALID_CONTEXT);
    int status;
    if (fork()) {
        wait(&status);
        exit(status != 0);
    }
    OK(cuIpcOpenMemHandle(&first, handle, 1));
    OK(cuIpcOpenMemHandle(&second, handle, 1));
    EXPECT(first, second);
    EXPECT(used_bytes(), MIB);
    OK(cuIpcCloseMemHandle(first));
    OK(cuIpcCloseMemHandle(first));
    EXPECT(cuIpcCloseMemHandle(first), CUDA_ERROR_INVALID_VALUE);
}

static void a_graph_allocates_at_each_launch(void) {
    CUstream stream;
    CUdeviceptr block;
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemAllocAsync(&block, MIB, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    EXPECT(used_bytes(), 0);
    OK(cuGraphLaunch(executable, stream));
    EXPECT(cuGraphLaunch(executable, stream), CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphExecDestroy(executable));
    EXPECT(used_bytes(), MIB);
}

static void a_memory_reading_breaks_a_capture(void) {
    CUstream stream;
    CUgraph graph;
    size_t free_bytes, total_bytes;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT(cuMemGetInfo(&free_bytes, &total_bytes), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

// With RIG_PENDING_QUERIES=1.
static void events_lag_and_read_the_clock(void) {
    CUmodule module;
    CUevent start, end;
    float ms;
    OK(cuEventCreate(&start, 0));
    OK(cuEventCreate(&end, 0));
    EXPECT(cuEventElapsedTime(&ms, start, end), CUDA_ERROR_INVALID_HANDLE);
    OK(cuEventRecord(start, NULL));
    OK(launch(load_function(&module, "second"), 2000, NULL));
    OK(cuEventRecord(end, NULL));
    EXPECT(cuEventQuery(end), CUDA_ERROR_NOT_READY);
    OK(cuEventSynchronize(end));
    OK(cuEventElapsedTime(&ms, start, end));
    EXPECT(ms, 2);
}

int main(int count, char **arguments) {
    OK(cuInit(0));
    new_context();
#define RULE(name)                                                                                 \
    if (!strcmp(arguments[1], #name)) return name(), 0
    RULE(kernels_and_functions_differ);
    RULE(ptx_gives_layouts_and_attributes);
    RULE(handles_are_reused_after_an_unload);
    RULE(virtual_memory_lives_while_mapped);
    RULE(a_context_takes_only_its_own_plain_memory);
    RULE(a_context_takes_memory_that_no_call_reports);
    RULE(only_another_process_opens_an_ipc_handle);
    RULE(a_graph_allocates_at_each_launch);
    RULE(a_memory_reading_breaks_a_capture);
    RULE(events_lag_and_read_the_clock);
    return 2;
}
