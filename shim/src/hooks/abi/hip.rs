//! From `hip_runtime_api.h`, version 6 and later. A name that ends in `_5` is HIP 5's form.

use memtrace_format::{Address, Handle};

use super::cuda::*;
use super::{Extra, Params, RawStream, constants, structs};

structs! {
    dim3 { x: u32, y: u32, z: u32 }

    hipPos { x: u64, y: u64, z: u64 }

    hipPitchedPtr { ptr: Address, pitch: u64, _xsize: u64, ysize: u64 }

    hipChannelFormatDesc { x: u32, y: u32, z: u32, w: u32, _kind: u32 }

    /// Up to 5.2.
    hipMemAllocationProp_5 { _compression: u8, location: CUmemLocation, _rest: [u64; 2] }

    /// Later versions only add to it.
    hipExternalMemoryBufferDesc_5 { _offset: u64, size: u64, _flags: u32 }

    hipResourceDesc { resType: u32, _address: Address, _rest: [u64; 6] }

    HIP_MEMCPY3D {
        srcXInBytes: u64, srcY: u64, srcZ: u64, _srcLOD: u64, srcMemoryType: u32, srcHost: Address,
        srcDevice: Address, _srcArray: Handle, srcPitch: u64, srcHeight: u64,
        dstXInBytes: u64, dstY: u64, dstZ: u64, _dstLOD: u64, dstMemoryType: u32, dstHost: Address,
        dstDevice: Address, _dstArray: Handle, dstPitch: u64, dstHeight: u64,
        WidthInBytes: u64, Height: u64, Depth: u64,
    }

    HIP_MEMCPY3D_5 {
        srcXInBytes: u32, srcY: u32, srcZ: u32, _srcLOD: u32, srcMemoryType: u32, srcHost: Address,
        srcDevice: Address, _srcArray: Handle, srcPitch: u32, srcHeight: u32,
        dstXInBytes: u32, dstY: u32, dstZ: u32, _dstLOD: u32, dstMemoryType: u32, dstHost: Address,
        dstDevice: Address, _dstArray: Handle, dstPitch: u32, dstHeight: u32,
        WidthInBytes: u32, Height: u32, Depth: u32,
    }

    hipMemcpy3DParms {
        srcArray: Handle, srcPos: hipPos, srcPtr: hipPitchedPtr,
        dstArray: Handle, dstPos: hipPos, dstPtr: hipPitchedPtr,
        extent: CUextent3D, kind: u32,
    }

    hipMemcpy3DPeerParms {
        srcArray: Handle, srcPos: hipPos, srcPtr: hipPitchedPtr, _srcDevice: u32,
        dstArray: Handle, dstPos: hipPos, dstPtr: hipPitchedPtr, _dstDevice: u32,
        extent: CUextent3D,
    }

    hipMemcpyNodeParams { _flags: [u64; 2], copyParams: hipMemcpy3DParms }

    hipMemsetParams { dst: Address, _rest: [u64; 5] }

    hipKernelNodeParams {
        _block: dim3, extra: Extra, func: Handle, _grid: dim3, kernelParams: Params, _shared: u32,
    }

    hipLaunchParams {
        func: Handle, gridDim: dim3, blockDim: dim3, args: Params, sharedMem: u64,
        stream: RawStream,
    }

    hipLaunchConfig_t {
        gridDim: dim3, blockDim: dim3, dynamicSmemBytes: u64, stream: RawStream, _rest: [u64; 2],
    }

    hipFuncAttributes {
        _versions: [u32; 2], constSizeBytes: u64, localSizeBytes: u64, _limits: [u32; 2],
        numRegs: u32, _rest: [u32; 2], sharedSizeBytes: u64,
    }

    hipGraphInstantiateParams { _node: Handle, flags: u64, _rest: [u64; 2] }

    hipDeviceProp_tR0600 {
        _before: [[u64; 29]; 5], gcnArchName: [[u8; 32]; 8], _after: [u64; 7],
    }
}

pub(in crate::hooks) type hipExtent = CUextent3D;
pub(in crate::hooks) type hip_Memcpy2D = CUDA_MEMCPY2D;
pub(in crate::hooks) type hipMemcpy3DBatchOp = CUDA_MEMCPY3D_BATCH_OP;
pub(in crate::hooks) type hipMemAllocationProp = CUmemAllocationProp;
pub(in crate::hooks) type hipMemPoolProps = CUmemPoolProps;
pub(in crate::hooks) type hipMemAllocNodeParams = CUDA_MEM_ALLOC_NODE_PARAMS;
pub(in crate::hooks) type hipExternalMemoryBufferDesc = CUDA_EXTERNAL_MEMORY_BUFFER_DESC;
pub(in crate::hooks) type hipFunctionLaunchParams = CUDA_LAUNCH_PARAMS;
pub(in crate::hooks) type hipGraphNodeParams = CUgraphNodeParams;
pub(in crate::hooks) type HIP_ARRAY_DESCRIPTOR = CUDA_ARRAY_DESCRIPTOR;
pub(in crate::hooks) type HIP_ARRAY3D_DESCRIPTOR = CUDA_ARRAY3D_DESCRIPTOR;
pub(in crate::hooks) type HIP_LAUNCH_CONFIG = CUlaunchConfig;

constants! {
    HIP_LAUNCH_PARAM_END = 3,

    hipMemcpyHostToHost = 0,
    hipMemcpyHostToDevice = 1,
    hipMemcpyDeviceToHost = 2,
    hipMemcpyDeviceToDevice = 3,

    hipMemoryTypeHost = 1,
    hipMemoryTypeDevice = 2,
    hipMemoryTypeArray = 10,
    hipMemoryTypeHost_5 = 0,
    hipMemoryTypeDevice_5 = 1,
    hipMemoryTypeArray_5 = 2,

    hipGraphNodeTypeMemcpyFromSymbol = 12,
    hipGraphNodeTypeMemcpyToSymbol = 13,
    hipGraphNodeTypeKernel_5 = 1,
    hipGraphNodeTypeEventRecord_5 = 8,

    hipDeviceAttributeIntegrated = 16,
    hipDeviceAttributeL2CacheSize = 19,
    hipDeviceAttributeComputeCapabilityMajor = 23,
    hipDeviceAttributeMaxThreadsPerBlock = 56,
    hipDeviceAttributeMaxThreadsPerMultiProcessor = 57,
    hipDeviceAttributeComputeCapabilityMinor = 61,
    hipDeviceAttributeMultiprocessorCount = 63,
    hipDeviceAttributeMaxRegistersPerBlock = 71,
    hipDeviceAttributeMaxSharedMemoryPerBlock = 74,
    hipDeviceAttributeWarpSize = 87,
    hipDeviceAttributeMaxSharedMemoryPerMultiprocessor = 10002,
}

impl From<dim3> for [u32; 3] {
    fn from(size: dim3) -> Self {
        [size.x, size.y, size.z]
    }
}
