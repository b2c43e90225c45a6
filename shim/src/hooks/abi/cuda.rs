//! From `cuda.h`. Where HIP has the same layout or number, it uses these too.

use memtrace_format::{Address, Handle};

use super::{Extra, Params, RawStream, constants, structs};

structs! {
    CUmemLocation { r#type: u32, id: u32 }

    CUmemAllocationProp { r#type: u32, _handles: u32, location: CUmemLocation, _rest: [u64; 2] }

    CUmemPoolProps { allocType: u32, _handles: u32, location: CUmemLocation, _rest: [u64; 9] }

    CUDA_ARRAY_DESCRIPTOR { Width: u64, Height: u64, Format: u32, NumChannels: u32 }

    CUDA_ARRAY3D_DESCRIPTOR {
        Width: u64, Height: u64, Depth: u64, Format: u32, NumChannels: u32, Flags: u32,
    }

    CUDA_EXTERNAL_MEMORY_BUFFER_DESC { _offset: u64, size: u64, _rest: [u32; 17] }

    /// `_address` is `res.linear.devPtr` and `res.pitch2D.devPtr`.
    CUDA_RESOURCE_DESC { resType: u32, _address: Address, _rest: [u64; 16] }

    CUDA_MEMCPY2D {
        srcXInBytes: u64, srcY: u64, srcMemoryType: u32, srcHost: Address, srcDevice: Address,
        _srcArray: Handle, srcPitch: u64,
        dstXInBytes: u64, dstY: u64, dstMemoryType: u32, dstHost: Address, dstDevice: Address,
        _dstArray: Handle, dstPitch: u64,
        WidthInBytes: u64, Height: u64,
    }

    CUDA_MEMCPY3D {
        srcXInBytes: u64, srcY: u64, srcZ: u64, _srcLOD: u64, srcMemoryType: u32, srcHost: Address,
        srcDevice: Address, _srcArray: Handle, _srcContext: Handle, srcPitch: u64, srcHeight: u64,
        dstXInBytes: u64, dstY: u64, dstZ: u64, _dstLOD: u64, dstMemoryType: u32, dstHost: Address,
        dstDevice: Address, _dstArray: Handle, _dstContext: Handle, dstPitch: u64, dstHeight: u64,
        WidthInBytes: u64, Height: u64, Depth: u64,
    }

    CUDA_MEMCPY_NODE_PARAMS { _flags: [u64; 2], copyParams: CUDA_MEMCPY3D }

    CUextent3D { width: u64, height: u64, depth: u64 }

    /// `op` is an address, a row's length and a layer's height, or an array and an offset.
    CUmemcpy3DOperand { r#type: u32, op: [u64; 4] }

    CUDA_MEMCPY3D_BATCH_OP {
        src: CUmemcpy3DOperand, dst: CUmemcpy3DOperand, extent: CUextent3D, _rest: u64,
    }

    CUlaunchConfig {
        gridDimX: u32, gridDimY: u32, gridDimZ: u32, blockDimX: u32, blockDimY: u32, blockDimZ: u32,
        sharedMemBytes: u32, hStream: RawStream, _attributes: [u64; 2],
    }

    CUDA_LAUNCH_PARAMS {
        function: Handle,
        gridDimX: u32, gridDimY: u32, gridDimZ: u32, blockDimX: u32, blockDimY: u32, blockDimZ: u32,
        sharedMemBytes: u32, hStream: RawStream, kernelParams: Params,
    }

    CUDA_KERNEL_NODE_PARAMS_v1 {
        func: Handle, _shape: [u32; 7], kernelParams: Params, extra: Extra,
    }

    CUDA_KERNEL_NODE_PARAMS_v2 {
        func: Handle, _shape: [u32; 7], kernelParams: Params, extra: Extra, kern: Handle, _ctx: u64,
    }

    CUDA_MEMSET_NODE_PARAMS { dst: Address, _rest: [u64; 4] }

    CUDA_MEM_ALLOC_NODE_PARAMS {
        poolProps: CUmemPoolProps, _access: [u64; 2], bytesize: u64, dptr: Address,
    }

    /// `reserved1` is the union of each type's parameters.
    CUgraphNodeParams { r#type: u32, _reserved: [u32; 3], reserved1: [u64; 29], _last: u64 }

    CUDA_GRAPH_INSTANTIATE_PARAMS { flags: u64, _rest: [u64; 3] }
}

pub(in crate::hooks) type CUDA_MEMCPY3D_PEER = CUDA_MEMCPY3D;

constants! {
    CUDA_ERROR_ILLEGAL_STATE = 401,
    CUDA_ERROR_NOT_FOUND = 500,
    CUDA_ERROR_NOT_READY = 600,
    CUDA_ERROR_STREAM_CAPTURE_UNMATCHED = 903,
    CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD = 908,

    CU_MEMORYTYPE_HOST = 1,
    CU_MEMORYTYPE_DEVICE = 2,
    CU_MEMORYTYPE_ARRAY = 3,
    CU_MEMCPY_OPERAND_TYPE_ARRAY = 2,
    CU_RESOURCE_TYPE_LINEAR = 2,
    CU_RESOURCE_TYPE_PITCH2D = 3,
    CU_MEM_LOCATION_TYPE_DEVICE = 1,
    CU_MEM_LOCATION_TYPE_HOST = 2,
    CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT = 4,
    CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN = 6,
    CU_MEM_ALLOCATION_TYPE_MANAGED = 2,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
    CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4,
    CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT = 5,
    CU_MEMPOOL_ATTR_USED_MEM_CURRENT = 7,
    CU_STREAM_NON_BLOCKING = 1,
    CU_EVENT_INTERPROCESS = 4,

    CUDA_ARRAY3D_LAYERED = 1,
    CUDA_ARRAY3D_CUBEMAP = 4,
    CUDA_ARRAY3D_SPARSE = 0x40,
    CUDA_ARRAY3D_DEFERRED_MAPPING = 0x80,
    CU_AD_FORMAT_UNSIGNED_INT8 = 0x01,
    CU_AD_FORMAT_UNSIGNED_INT16 = 0x02,
    CU_AD_FORMAT_UNSIGNED_INT32 = 0x03,
    CU_AD_FORMAT_SIGNED_INT8 = 0x08,
    CU_AD_FORMAT_SIGNED_INT16 = 0x09,
    CU_AD_FORMAT_SIGNED_INT32 = 0x0a,
    CU_AD_FORMAT_HALF = 0x10,
    CU_AD_FORMAT_FLOAT = 0x20,
    CU_AD_FORMAT_UNORM_INT8X1 = 0xc0,
    CU_AD_FORMAT_UNORM_INT8X4 = 0xc2,
    CU_AD_FORMAT_UNORM_INT16X1 = 0xc3,
    CU_AD_FORMAT_UNORM_INT16X4 = 0xc5,
    CU_AD_FORMAT_SNORM_INT8X1 = 0xc6,
    CU_AD_FORMAT_SNORM_INT8X4 = 0xc8,
    CU_AD_FORMAT_SNORM_INT16X1 = 0xc9,
    CU_AD_FORMAT_SNORM_INT16X4 = 0xcb,

    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
    CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES = 2,
    CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES = 3,
    CU_FUNC_ATTRIBUTE_NUM_REGS = 4,

    CU_GRAPH_NODE_TYPE_KERNEL = 0,
    CU_GRAPH_NODE_TYPE_MEMCPY = 1,
    CU_GRAPH_NODE_TYPE_MEMSET = 2,
    CU_GRAPH_NODE_TYPE_HOST = 3,
    CU_GRAPH_NODE_TYPE_GRAPH = 4,
    CU_GRAPH_NODE_TYPE_EMPTY = 5,
    CU_GRAPH_NODE_TYPE_WAIT_EVENT = 6,
    CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT = 9,
    CU_GRAPH_NODE_TYPE_MEM_ALLOC = 10,
    CU_GRAPH_NODE_TYPE_MEM_FREE = 11,
    CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH = 1,

    CU_LAUNCH_PARAM_END = 0,
    CU_LAUNCH_PARAM_BUFFER_POINTER = 1,
    CU_LAUNCH_PARAM_BUFFER_SIZE = 2,

    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK = 8,
    CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10,
    CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK = 12,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_DEVICE_ATTRIBUTE_INTEGRATED = 18,
    CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE = 38,
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 81,
    CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR = 82,
    CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR = 106,
    CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK = 111,
}
