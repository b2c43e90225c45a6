// The runtime API's types in versions 11, 12 and 13, as far as the simulator uses them.
// `cuda.h` says how they are checked.
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef unsigned cudaError_t;
enum {
    cudaSuccess,
    cudaErrorInvalidValue,
    cudaErrorMemoryAllocation,
    cudaErrorInvalidSymbol = 13,
    cudaErrorInvalidDeviceFunction = 98,
    cudaErrorNotReady = 600,
};

// These handles are the driver's.
typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef struct CUgraph_st *cudaGraph_t;
typedef struct CUgraphNode_st *cudaGraphNode_t;
typedef struct CUgraphExec_st *cudaGraphExec_t;
typedef struct CUmemPoolHandle_st *cudaMemPool_t;
typedef struct CUlib_st *cudaLibrary_t;
typedef struct CUkern_st *cudaKernel_t;
typedef struct cudaArray *cudaArray_t;
typedef const struct cudaArray *cudaArray_const_t;

typedef struct cudaGraphEdgeData_st cudaGraphEdgeData;
struct cudaMemAccessDesc;
struct cudaMemcpyAttributes;
struct cudaMemPoolProps;
struct cudaMemAllocNodeParams;
struct cudaMemsetParams;

typedef void (*cudaHostFn_t)(void *userData);
typedef void (*cudaStreamCallback_t)(cudaStream_t stream, cudaError_t status, void *userData);

typedef struct {
    char reserved[64];
} cudaIpcMemHandle_t;
typedef struct {
    char reserved[64];
} cudaIpcEventHandle_t;
typedef struct {
    unsigned x, y, z;
} dim3;
typedef struct {
    unsigned x, y, z;
} uint3;

enum cudaMemcpyKind {
    cudaMemcpyHostToHost,
    cudaMemcpyHostToDevice,
    cudaMemcpyDeviceToHost,
    cudaMemcpyDeviceToDevice,
    cudaMemcpyDefault,
};

enum cudaMemoryType { cudaMemoryTypeManaged = 3 };
enum cudaJitOption { cudaJitMaxRegisters };
enum cudaLibraryOption { cudaLibraryHostUniversalFunctionAndDataTable };
enum cudaDeviceAttr { cudaDevAttrMaxThreadsPerBlock = 1 };
enum cudaDriverEntryPointQueryResult {
    cudaDriverEntryPointSuccess,
    cudaDriverEntryPointSymbolNotFound
};
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize = 8 };
enum cudaMemPoolAttr { cudaMemPoolAttrReleaseThreshold = 4 };
enum cudaStreamCaptureMode { cudaStreamCaptureModeGlobal };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone };
enum { cudaEnableDefault };

struct cudaMemLocation {
    unsigned type;
    int id;
};

struct cudaChannelFormatDesc {
    int x, y, z, w;
    unsigned f;
};

struct cudaPos {
    size_t x, y, z;
};
struct cudaExtent {
    size_t width, height, depth;
};

struct cudaPitchedPtr {
    void *ptr;
    size_t pitch, xsize, ysize;
};

struct cudaMemcpy3DParms {
    cudaArray_t srcArray;
    struct cudaPos srcPos;
    struct cudaPitchedPtr srcPtr;
    cudaArray_t dstArray;
    struct cudaPos dstPos;
    struct cudaPitchedPtr dstPtr;
    struct cudaExtent extent;
    enum cudaMemcpyKind kind;
};

typedef struct {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
} cudaLaunchConfig_t;

struct cudaKernelNodeParams {
    void *func;
    dim3 gridDim, blockDim;
    unsigned sharedMemBytes;
    void **kernelParams, **extra;
};

// Gaps and tails that differ by version.
#define BY_VERSION(in_11, in_12, in_13)                                                            \
    (RUNTIME_MAJOR == 11 ? (in_11) : RUNTIME_MAJOR == 12 ? (in_12) : (in_13))

struct cudaPointerAttributes {
    enum cudaMemoryType type;
    int device;
    void *devicePointer, *hostPointer;
    char tail[BY_VERSION(0, 0, 64)];
};

struct cudaFuncAttributes {
    size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
    int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA,
        maxDynamicSharedSizeBytes;
    char tail[BY_VERSION(8, 96, 96)];
};

struct cudaDeviceProp {
    char name[256], uuid[16], gap1[16];
    size_t totalGlobalMem, sharedMemPerBlock;
    int regsPerBlock, warpSize;
    size_t memPitch;
    int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3];
    size_t totalConstMem;
    int major, minor;
    char gap2[BY_VERSION(20, 20, 16)];
    int multiProcessorCount;
    char gap3[BY_VERSION(192, 192, 180)];
    int pciBusID;
    char gap4[16];
    int unifiedAddressing;
    char gap5[BY_VERSION(8, 8, 4)];
    int l2CacheSize, persistingL2CacheMaxSize, maxThreadsPerMultiProcessor;
    char gap6[12];
    size_t sharedMemPerMultiprocessor;
    int regsPerMultiprocessor;
    char gap7[BY_VERSION(44, 44, 36)];
    size_t sharedMemPerBlockOptin;
    char gap8[8];
    int maxBlocksPerMultiProcessor;
    char tail[BY_VERSION(12, 316, 316)];
};
