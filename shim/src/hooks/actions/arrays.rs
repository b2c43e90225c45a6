//! Arrays. No call gives their size, so it is that of their elements, without the driver's padding.

use memtrace_format::{Address, Handle, Memory};

use crate::hooks::abi::*;
use crate::hooks::call::Call;
use crate::hooks::queries::{Api, get};
use crate::lane;

pub(in crate::hooks) struct ArrayShape {
    extent: CUextent3D,
    /// `None` for a compressed or video format.
    element: Option<u64>,
    flags: u32,
}

impl ArrayShape {
    pub(in crate::hooks) fn of_channels(
        channels: In<hipChannelFormatDesc>,
        extent: CUextent3D,
        flags: u32,
    ) -> Option<Self> {
        Some(Self { extent, element: Some(channel_bytes(channels.get()?)), flags })
    }

    fn bytes(&self, levels: u32) -> u64 {
        // Their memory is mapped in later, from physical memory that is counted already.
        if self.flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING) != 0 {
            return 0;
        }
        let CUextent3D { width, height, depth } = self.extent;
        let layered = self.flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP) != 0;
        let longest = width.max(height).max(if layered { 1 } else { depth }).max(1);
        let level = |level: u32| {
            let sides =
                [width >> level, height >> level, if layered { depth } else { depth >> level }];
            sides
                .into_iter()
                .fold(self.element.unwrap_or(1), |bytes, n| bytes.saturating_mul(n.max(1)))
        };
        (0..levels.clamp(1, longest.ilog2() + 1)).map(level).fold(0, u64::saturating_add)
    }
}

impl From<CUDA_ARRAY3D_DESCRIPTOR> for ArrayShape {
    fn from(array: CUDA_ARRAY3D_DESCRIPTOR) -> Self {
        let extent = CUextent3D { width: array.Width, height: array.Height, depth: array.Depth };
        Self { extent, element: format_bytes(array.Format, array.NumChannels), flags: array.Flags }
    }
}

impl From<CUDA_ARRAY_DESCRIPTOR> for ArrayShape {
    fn from(array: CUDA_ARRAY_DESCRIPTOR) -> Self {
        let extent = CUextent3D { width: array.Width, height: array.Height, depth: 0 };
        Self { extent, element: format_bytes(array.Format, array.NumChannels), flags: 0 }
    }
}

fn format_bytes(format: u32, channels: u32) -> Option<u64> {
    let channel = match format {
        CU_AD_FORMAT_UNSIGNED_INT8
        | CU_AD_FORMAT_SIGNED_INT8
        | CU_AD_FORMAT_UNORM_INT8X1..=CU_AD_FORMAT_UNORM_INT8X4
        | CU_AD_FORMAT_SNORM_INT8X1..=CU_AD_FORMAT_SNORM_INT8X4 => 1,
        CU_AD_FORMAT_UNSIGNED_INT16
        | CU_AD_FORMAT_SIGNED_INT16
        | CU_AD_FORMAT_HALF
        | CU_AD_FORMAT_UNORM_INT16X1..=CU_AD_FORMAT_UNORM_INT16X4
        | CU_AD_FORMAT_SNORM_INT16X1..=CU_AD_FORMAT_SNORM_INT16X4 => 2,
        CU_AD_FORMAT_UNSIGNED_INT32 | CU_AD_FORMAT_SIGNED_INT32 | CU_AD_FORMAT_FLOAT => 4,
        _ => return None,
    };
    Some(channel * u64::from(channels))
}

fn channel_bytes(bits: hipChannelFormatDesc) -> u64 {
    [bits.x, bits.y, bits.z, bits.w].into_iter().map(u64::from).sum::<u64>() / 8
}

/// The size of an array's elements, in which some copies give their width.
pub(super) fn element_bytes(api: Api, array: Handle) -> u64 {
    let bytes = match api {
        Api::Cuda => get(|shape| api.array_descriptor(shape, array))
            .and_then(|shape| ArrayShape::from(shape).element),
        Api::Hip => get(|channels| api.array_channels(channels, array)).map(channel_bytes),
    };
    bytes.unwrap_or(1)
}

impl Call {
    pub(in crate::hooks) fn allocate_array(
        &mut self,
        array: Out<Address>,
        shape: Option<ArrayShape>,
        levels: u32,
    ) {
        if self.succeeded() && shape.as_ref().is_some_and(|shape| shape.element.is_none()) {
            let why = "an array in a compressed or video format was counted at one byte an element";
            lane::with(|lane| lane.note("array sizes", why));
        }
        self.allocate(Memory::Array, array, shape.map_or(0, |shape| shape.bytes(levels)));
    }
}
