// HIP's types in versions 5.2 and 6, as far as the simulator uses them. `../cuda.h` says how they
// are checked. Mind that some of them differ between the versions.
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef unsigned hipError_t;
enum { hipErrorInvalidSymbol = 13, hipErrorInvalidDeviceFunction = 98 };

typedef int hipDevice_t;
typedef void *hipDeviceptr_t;
typedef struct ihipCtx_t *hipCtx_t;
typedef struct ihipStream_t *hipStream_t;
typedef struct ihipEvent_t *hipEvent_t;
typedef struct ihipModule_t *hipModule_t;
typedef struct ihipModuleSymbol_t *hipFunction_t;
typedef struct ihipMemPoolHandle_t *hipMemPool_t;
typedef struct ihipMemGenericAllocationHandle *hipMemGenericAllocationHandle_t;
typedef struct ihipGraph *hipGraph_t;
typedef struct hipGraphNode *hipGraphNode_t;
typedef struct hipGraphExec *hipGraphExec_t;
typedef struct hipArray *hipArray_t;
typedef const struct hipArray *hipArray_const_t;
typedef struct hipMipmappedArray *hipMipmappedArray_t;

// Passed by pointer and never read.
typedef struct hipMemAccessDesc hipMemAccessDesc;
typedef struct hipGraphEdgeData hipGraphEdgeData;

// Enums that are only passed on.
typedef unsigned hipDriverProcAddressQueryResult, hipFunction_attribute, hipGraphExecUpdateResult,
    hipJitOption, hipMemAllocationGranularity_flags, hipMemPoolAttr, hipStreamCaptureMode,
    hipStreamCaptureStatus;

typedef void (*hipHostFn_t)(void *userData);
typedef void (*hipStreamCallback_t)(hipStream_t stream, hipError_t status, void *userData);

typedef struct {
    uint32_t x, y, z;
} dim3;
typedef struct {
    char bytes[16];
} hipUUID;
typedef struct {
    char reserved[64];
} hipIpcMemHandle_t;

#define HIP_LAUNCH_PARAM_END ((void *)3)
enum { HIP_GET_PROC_ADDRESS_SUCCESS, HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND };

typedef enum {
    hipDeviceAttributeComputeCapabilityMajor = 23,
    hipDeviceAttributeMaxThreadsPerBlock = 56,
    hipDeviceAttributeMaxThreadsPerMultiProcessor,
    hipDeviceAttributeMultiprocessorCount = 63,
    hipDeviceAttributePciBusId = 67,
    hipDeviceAttributeMaxRegistersPerBlock = 71,
    hipDeviceAttributeMaxRegistersPerMultiprocessor,
    hipDeviceAttributeMaxSharedMemoryPerBlock = 74,
    hipDeviceAttributeSharedMemPerMultiprocessor = 76,
    hipDeviceAttributeWarpSize = 87,
    hipDeviceAttributeMaxSharedMemoryPerMultiprocessor = 10002,
} hipDeviceAttribute_t;

enum {
    HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
    HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
    HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES,
    HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
    HIP_FUNC_ATTRIBUTE_NUM_REGS,
};

#define BY_VERSION(in_5, in_6) (HIP_MAJOR == 5 ? (in_5) : (in_6))
#if HIP_MAJOR >= 6
#define hipGetDeviceProperties hipGetDevicePropertiesR0600
#endif

typedef struct {
    char name[256], gap1[BY_VERSION(0, 32)];
    size_t totalGlobalMem;
    char gap2[12];
    int warpSize;
    char gap3[BY_VERSION(56, 76)];
    int multiProcessorCount;
    char gap4[BY_VERSION(56, 768)], gcnArchName[256], tail[BY_VERSION(140, 56)];
} hipDeviceProp_t;

struct hipFuncAttributes {
    int binaryVersion, cacheModeCA;
    size_t constSizeBytes, localSizeBytes;
    int maxDynamicSharedSizeBytes, maxThreadsPerBlock, numRegs, preferredShmemCarveout, ptxVersion;
    size_t sharedSizeBytes;
};

// Memory

typedef enum { hipMemLocationTypeDevice = 1 } hipMemLocationType;
typedef enum { hipMemAllocationTypePinned = 1 } hipMemAllocationType;
typedef enum { hipMemHandleTypePosixFileDescriptor = 1 } hipMemAllocationHandleType;

typedef struct {
    hipMemLocationType type;
    int id;
} hipMemLocation;

#if HIP_MAJOR == 5
typedef enum { hipMemoryTypeHost, hipMemoryTypeDevice, hipMemoryTypeArray } hipMemoryType;
typedef enum { hipGraphNodeTypeKernel = 1, hipGraphNodeTypeMemcpy1D = 9 } hipGraphNodeType;

typedef struct {
    unsigned char compressionType;
    hipMemLocation location;
} hipMemAllocationProp;
#else
typedef enum {
    hipMemoryTypeHost = 1,
    hipMemoryTypeDevice,
    hipMemoryTypeManaged,
    hipMemoryTypeArray = 10
} hipMemoryType;
typedef enum { hipGraphNodeTypeKernel } hipGraphNodeType;

typedef struct {
    hipMemAllocationType type;
    hipMemAllocationHandleType requestedHandleType;
    hipMemLocation location;
} hipMemAllocationProp;
#endif

typedef struct {
    hipMemoryType type;
    int device;
    void *devicePointer, *hostPointer;
    int isManaged;
    unsigned allocationFlags;
} hipPointerAttribute_t;

typedef struct {
    hipMemAllocationType allocType;
    hipMemAllocationHandleType handleTypes;
    hipMemLocation location;
    void *unused[9];
} hipMemPoolProps;

typedef struct {
    int x, y, z, w;
    unsigned f;
} hipChannelFormatDesc;

typedef struct {
    size_t Width, Height;
    unsigned Format, NumChannels;
} HIP_ARRAY_DESCRIPTOR;

typedef struct {
    size_t Width, Height, Depth;
    unsigned Format, NumChannels, Flags;
} HIP_ARRAY3D_DESCRIPTOR;

// Copies

typedef enum {
    hipMemcpyHostToHost,
    hipMemcpyHostToDevice,
    hipMemcpyDeviceToHost,
    hipMemcpyDeviceToDevice,
} hipMemcpyKind;

typedef struct {
    size_t x, y, z;
} hipPos;
typedef struct {
    size_t width, height, depth;
} hipExtent;

typedef struct {
    void *ptr;
    size_t pitch, xsize, ysize;
} hipPitchedPtr;

typedef struct {
    size_t srcXInBytes, srcY;
    hipMemoryType srcMemoryType;
    const void *srcHost;
    hipDeviceptr_t srcDevice;
    hipArray_t srcArray;
    size_t srcPitch, dstXInBytes, dstY;
    hipMemoryType dstMemoryType;
    void *dstHost;
    hipDeviceptr_t dstDevice;
    hipArray_t dstArray;
    size_t dstPitch, WidthInBytes, Height;
} hip_Memcpy2D;

typedef struct {
    hipArray_t srcArray;
    hipPos srcPos;
    hipPitchedPtr srcPtr;
    hipArray_t dstArray;
    hipPos dstPos;
    hipPitchedPtr dstPtr;
    hipExtent extent;
    hipMemcpyKind kind;
} hipMemcpy3DParms;

// Launches and graphs

typedef struct {
    void *func;
    dim3 gridDim, blockDim;
    void **args;
    size_t sharedMem;
    hipStream_t stream;
} hipLaunchParams;

typedef struct {
    dim3 blockDim;
    void **extra, *func;
    dim3 gridDim;
    void **kernelParams;
    unsigned sharedMemBytes;
} hipKernelNodeParams;

typedef struct {
    void *dst;
    unsigned elementSize;
    size_t height, pitch;
    unsigned value;
    size_t width;
} hipMemsetParams;

typedef struct {
    hipMemPoolProps poolProps;
    const hipMemAccessDesc *accessDescs;
    size_t accessDescCount, bytesize;
    void *dptr;
} hipMemAllocNodeParams;

enum { hipGraphInstantiateSuccess, hipGraphInstantiateError };

typedef struct {
    hipGraphNode_t errNode_out;
    unsigned long long flags;
    unsigned result_out;
    hipStream_t uploadStream;
} hipGraphInstantiateParams;
