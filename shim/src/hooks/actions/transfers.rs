//! Every way to describe a copy, brought to one form.

use memtrace_format::{Address, Direction, Handle};

use super::arrays::element_bytes;
use crate::hooks::abi::*;
use crate::hooks::queries::Api;

/// Stands for the side of a copy that is an array, which has no address.
pub(in crate::hooks) const ARRAY: Address = Address(0);

#[derive(Clone, Default)]
pub(in crate::hooks) struct Transfer {
    pub dir: Direction,
    pub dst: Address,
    pub src: Address,
    pub size: u64,
    /// As in the `copy` record.
    pub shape: Vec<u64>,
}

/// The runtime's and HIP's `kind`.
pub(in crate::hooks) fn direction(kind: u32) -> Direction {
    #[allow(non_upper_case_globals)]
    match kind {
        hipMemcpyHostToHost => Direction::OnHost,
        hipMemcpyHostToDevice => Direction::ToDevice,
        hipMemcpyDeviceToHost => Direction::ToHost,
        hipMemcpyDeviceToDevice => Direction::OnDevice,
        _ => Direction::ByAddress,
    }
}

pub(super) fn between(dst_on_device: bool, src_on_device: bool) -> Direction {
    match (dst_on_device, src_on_device) {
        (true, true) => Direction::OnDevice,
        (true, false) => Direction::ToDevice,
        (false, true) => Direction::ToHost,
        (false, false) => Direction::OnHost,
    }
}

impl Transfer {
    #[inline]
    pub(in crate::hooks) fn new(dir: Direction, dst: Address, src: Address, size: u64) -> Self {
        let mut transfer = Self { dir, dst, src, size, shape: Vec::new() };
        // The analyzer cannot tell by an address that is not there.
        if dir == Direction::ByAddress && (dst == ARRAY || src == ARRAY) {
            transfer.dir = transfer.likely_direction();
        }
        transfer
    }

    pub(in crate::hooks) fn rows(
        kind: u32,
        (dst, dst_pitch): (Address, u64),
        (src, src_pitch): (Address, u64),
        width: u64,
        rows: u64,
    ) -> Self {
        let side = |address, pitch| Side { address, pitch, rows, on_device: None };
        Self::block(direction(kind), side(dst, dst_pitch), side(src, src_pitch), [width, rows, 1])
    }

    pub(in crate::hooks) fn each(
        dsts: In<Address>,
        srcs: In<Address>,
        sizes: In<u64>,
        count: Count<usize>,
    ) -> impl Iterator<Item = Self> {
        let all = dsts.each(count).zip(srcs.each(count)).zip(sizes.each(count));
        all.map(|((dst, src), size)| Self::new(Direction::ByAddress, dst, src, size))
    }

    fn block(dir: Direction, dst: Side, src: Side, [width, rows, layers]: [u64; 3]) -> Self {
        let dir = dst.on_device.zip(src.on_device).map_or(dir, |(dst, src)| between(dst, src));
        let size = width.saturating_mul(rows).saturating_mul(layers);
        let mut transfer = Self::new(dir, dst.address, src.address, size);
        if rows > 1 || layers > 1 {
            let pitches = |side: Side| {
                let row = side.pitch.max(width);
                [row, row.saturating_mul(side.rows.max(rows))]
            };
            transfer.shape = [[width, rows], pitches(dst), pitches(src)].concat();
        }
        transfer
    }

    pub(super) fn likely_direction(&self) -> Direction {
        let on_device = |address| address == ARRAY || super::addresses::ON_DEVICE.may_hold(address);
        match self.dir {
            Direction::ByAddress => between(on_device(self.dst), on_device(self.src)),
            stated => stated,
        }
    }
}

/// One end of a 2D or 3D copy.
#[derive(Clone, Copy)]
struct Side {
    /// Of the first byte that is copied.
    address: Address,
    pitch: u64,
    /// In a layer.
    rows: u64,
    on_device: Option<bool>,
}

impl Side {
    const ARRAY: Self = Self { address: ARRAY, pitch: 0, rows: 0, on_device: Some(true) };

    fn at(base: Address, [x, y, z]: [u64; 3], pitch: u64, rows: u64) -> Self {
        let offset = z.wrapping_mul(rows).wrapping_add(y).wrapping_mul(pitch).wrapping_add(x);
        Self { address: Address(base.0.wrapping_add(offset)), pitch, rows, on_device: None }
    }

    /// In the driver's descriptors, a memory type says which of two addresses counts.
    fn typed(
        api: Api,
        kind: u32,
        [host, device]: [Address; 2],
        at: [u64; 3],
        size: [u64; 2],
    ) -> Self {
        let kinds = match api {
            Api::Cuda => [CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_ARRAY],
            _ if api.is_hip_5() => {
                [hipMemoryTypeHost_5, hipMemoryTypeDevice_5, hipMemoryTypeArray_5]
            }
            Api::Hip => [hipMemoryTypeHost, hipMemoryTypeDevice, hipMemoryTypeArray],
        };
        let side = |base, on_device| Self { on_device, ..Self::at(base, at, size[0], size[1]) };
        match kinds.iter().position(|&known| known == kind) {
            Some(0) => side(host, Some(false)),
            Some(1) => side(device, Some(true)),
            Some(_) => Self::ARRAY,
            None => side(device, None),
        }
    }

    fn pitched(array: Handle, at: hipPos, memory: hipPitchedPtr) -> Self {
        match array {
            Handle(0) => Self::at(memory.ptr, [at.x, at.y, at.z], memory.pitch, memory.ysize),
            _ => Self::ARRAY,
        }
    }
}

/// Something that describes a copy.
pub(in crate::hooks) trait Describes {
    fn transfer(self, api: Api) -> Transfer;
}

impl Describes for Transfer {
    #[inline]
    fn transfer(self, _: Api) -> Transfer {
        self
    }
}

impl<T: Describes + Copy> Describes for In<T> {
    fn transfer(self, api: Api) -> Transfer {
        self.get().map(|copy| copy.transfer(api)).unwrap_or_default()
    }
}

impl Describes for CUDA_MEMCPY2D {
    fn transfer(self, api: Api) -> Transfer {
        let c = self;
        let (to, from) = ([c.dstXInBytes, c.dstY, 0], [c.srcXInBytes, c.srcY, 0]);
        let dst = Side::typed(api, c.dstMemoryType, [c.dstHost, c.dstDevice], to, [c.dstPitch, 0]);
        let src =
            Side::typed(api, c.srcMemoryType, [c.srcHost, c.srcDevice], from, [c.srcPitch, 0]);
        Transfer::block(Direction::ByAddress, dst, src, [c.WidthInBytes, c.Height, 1])
    }
}

/// Three structures have these fields, at different offsets and sizes.
macro_rules! typed_3d {
    ($c:expr, $api:expr) => {{
        let (c, api) = ($c, $api);
        let to = [c.dstXInBytes, c.dstY, c.dstZ].map(Into::into);
        let from = [c.srcXInBytes, c.srcY, c.srcZ].map(Into::into);
        let dst_size = [c.dstPitch, c.dstHeight].map(Into::into);
        let src_size = [c.srcPitch, c.srcHeight].map(Into::into);
        let dst = Side::typed(api, c.dstMemoryType, [c.dstHost, c.dstDevice], to, dst_size);
        let src = Side::typed(api, c.srcMemoryType, [c.srcHost, c.srcDevice], from, src_size);
        let extent = [c.WidthInBytes, c.Height, c.Depth].map(Into::into);
        Transfer::block(Direction::ByAddress, dst, src, extent)
    }};
}

impl Describes for CUDA_MEMCPY3D {
    fn transfer(self, api: Api) -> Transfer {
        typed_3d!(self, api)
    }
}

/// Of the pointer, since HIP 5's structure is shorter.
impl Describes for In<HIP_MEMCPY3D> {
    fn transfer(self, api: Api) -> Transfer {
        let transfer = match api.is_hip_5() {
            true => self.part::<HIP_MEMCPY3D_5, 0>().get().map(|copy| typed_3d!(copy, api)),
            false => self.get().map(|copy| typed_3d!(copy, api)),
        };
        transfer.unwrap_or_default()
    }
}

/// Where either side is an array, widths are in its elements.
fn unit(api: Api, arrays: [Handle; 2]) -> u64 {
    arrays.into_iter().find(|array| array.0 != 0).map_or(1, |array| element_bytes(api, array))
}

impl Describes for hipMemcpy3DParms {
    fn transfer(self, api: Api) -> Transfer {
        let dst = Side::pitched(self.dstArray, self.dstPos, self.dstPtr);
        let src = Side::pitched(self.srcArray, self.srcPos, self.srcPtr);
        let width = self.extent.width.saturating_mul(unit(api, [self.dstArray, self.srcArray]));
        Transfer::block(
            direction(self.kind),
            dst,
            src,
            [width, self.extent.height, self.extent.depth],
        )
    }
}

impl Describes for hipMemcpy3DPeerParms {
    fn transfer(self, api: Api) -> Transfer {
        let Self { srcArray, srcPos, srcPtr, dstArray, dstPos, dstPtr, extent, .. } = self;
        let kind = hipMemcpyDeviceToDevice;
        hipMemcpy3DParms { srcArray, srcPos, srcPtr, dstArray, dstPos, dstPtr, extent, kind }
            .transfer(api)
    }
}

impl Describes for CUDA_MEMCPY3D_BATCH_OP {
    fn transfer(self, api: Api) -> Transfer {
        let is_array = |side: CUmemcpy3DOperand| side.r#type == CU_MEMCPY_OPERAND_TYPE_ARRAY;
        let array = |side: CUmemcpy3DOperand| Handle(if is_array(side) { side.op[0] } else { 0 });
        let unit = unit(api, [self.dst, self.src].map(array));
        let side = |side: CUmemcpy3DOperand| match side.op {
            _ if is_array(side) => Side::ARRAY,
            [address, row, rows, _] => {
                Side::at(Address(address), [0; 3], row.saturating_mul(unit), rows)
            }
        };
        let extent =
            [self.extent.width.saturating_mul(unit), self.extent.height, self.extent.depth];
        Transfer::block(Direction::ByAddress, side(self.dst), side(self.src), extent)
    }
}
