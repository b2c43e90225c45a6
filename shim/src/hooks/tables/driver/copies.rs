//! Copies and memsets.

use crate::hooks::tables::*;

hooks! {
    layer Driver;

    // Blocking copies
    cuMemcpy | cuMemcpy_ptds(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ByAddress, dst, src, size))
    }
    cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToDevice, dst, src, size))
    }
    cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToHost, dst, src, size))
    }
    cuMemcpyDtoD_v2 | cuMemcpyDtoD_v2_ptds(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, dst, src, size))
    }
    cuMemcpyPeer | cuMemcpyPeer_ptds(
        dst: Address, to: Handle, src: Address, from: Handle, size: u64
    ) { before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, dst, src, size)) }
    cuMemcpyHtoA_v2 | cuMemcpyHtoA_v2_ptds(array: Handle, at: u64, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToDevice, ARRAY, src, size))
    }
    cuMemcpyAtoH_v2 | cuMemcpyAtoH_v2_ptds(dst: Address, array: Handle, at: u64, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToHost, dst, ARRAY, size))
    }
    cuMemcpyDtoA_v2 | cuMemcpyDtoA_v2_ptds(array: Handle, at: u64, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, ARRAY, src, size))
    }
    cuMemcpyAtoD_v2 | cuMemcpyAtoD_v2_ptds(dst: Address, array: Handle, at: u64, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, dst, ARRAY, size))
    }
    cuMemcpyAtoA_v2 | cuMemcpyAtoA_v2_ptds(
        dst: Handle, to: u64, src: Handle, from: u64, size: u64
    ) { before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, ARRAY, ARRAY, size)) }
    cuMemcpy2D_v2 | cuMemcpy2D_v2_ptds | cuMemcpy2DUnaligned_v2 | cuMemcpy2DUnaligned_v2_ptds(
        copy: In<CUDA_MEMCPY2D>
    ) { before submit_blocking(DEFAULT); after copy(copy) }
    cuMemcpy3D_v2 | cuMemcpy3D_v2_ptds(copy: In<CUDA_MEMCPY3D>) {
        before submit_blocking(DEFAULT); after copy(copy)
    }
    cuMemcpy3DPeer | cuMemcpy3DPeer_ptds(copy: In<CUDA_MEMCPY3D_PEER>) {
        before submit_blocking(DEFAULT); after copy(copy)
    }

    // Copies on a stream
    cuMemcpyAsync | cuMemcpyAsync_ptsz(dst: Address, src: Address, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(ByAddress, dst, src, size))
    }
    cuMemcpyWithAttributesAsync | cuMemcpyWithAttributesAsync_ptsz(
        dst: Address, src: Address, size: u64, attributes: In<u8>, on: RawStream
    ) { before submit(on); after copy(Transfer::new(ByAddress, dst, src, size)) }
    cuMemcpyHtoDAsync_v2 | cuMemcpyHtoDAsync_v2_ptsz(
        dst: Address, src: Address, size: u64, on: RawStream
    ) { before submit(on); after copy(Transfer::new(ToDevice, dst, src, size)) }
    cuMemcpyDtoHAsync_v2 | cuMemcpyDtoHAsync_v2_ptsz(
        dst: Address, src: Address, size: u64, on: RawStream
    ) { before submit(on); after copy(Transfer::new(ToHost, dst, src, size)) }
    cuMemcpyDtoDAsync_v2 | cuMemcpyDtoDAsync_v2_ptsz(
        dst: Address, src: Address, size: u64, on: RawStream
    ) { before submit(on); after copy(Transfer::new(OnDevice, dst, src, size)) }
    cuMemcpyPeerAsync | cuMemcpyPeerAsync_ptsz(
        dst: Address, to: Handle, src: Address, from: Handle, size: u64, on: RawStream
    ) { before submit(on); after copy(Transfer::new(OnDevice, dst, src, size)) }
    cuMemcpyHtoAAsync_v2 | cuMemcpyHtoAAsync_v2_ptsz(
        array: Handle, at: u64, src: Address, size: u64, on: RawStream
    ) { before submit(on); after copy(Transfer::new(ToDevice, ARRAY, src, size)) }
    cuMemcpyAtoHAsync_v2 | cuMemcpyAtoHAsync_v2_ptsz(
        dst: Address, array: Handle, at: u64, size: u64, on: RawStream
    ) { before submit(on); after copy(Transfer::new(ToHost, dst, ARRAY, size)) }
    cuMemcpy2DAsync_v2 | cuMemcpy2DAsync_v2_ptsz(copy: In<CUDA_MEMCPY2D>, on: RawStream) {
        before submit(on); after copy(copy)
    }
    cuMemcpy3DAsync_v2 | cuMemcpy3DAsync_v2_ptsz(copy: In<CUDA_MEMCPY3D>, on: RawStream) {
        before submit(on); after copy(copy)
    }
    cuMemcpy3DPeerAsync | cuMemcpy3DPeerAsync_ptsz(copy: In<CUDA_MEMCPY3D_PEER>, on: RawStream) {
        before submit(on); after copy(copy)
    }
    cuMemcpy3DWithAttributesAsync | cuMemcpy3DWithAttributesAsync_ptsz(
        copy: In<CUDA_MEMCPY3D_BATCH_OP>, flags: u64, on: RawStream
    ) { before submit(on); after copy(copy) }
    cuMemcpyBatchAsync | cuMemcpyBatchAsync_ptsz(
        dsts: In<Address>, srcs: In<Address>, sizes: In<u64>, count: Count<usize>,
        attributes: In<u8>, indices: In<u8>, attribute_count: u64, failed: Out<u64>,
        on: RawStream
    ) { after copy_batch(on, Transfer::each(dsts, srcs, sizes, count)) }
    cuMemcpyBatchAsync_v2 | cuMemcpyBatchAsync_v2_ptsz(
        dsts: In<Address>, srcs: In<Address>, sizes: In<u64>, count: Count<usize>,
        attributes: In<u8>, indices: In<u8>, attribute_count: u64, on: RawStream
    ) { after copy_batch(on, Transfer::each(dsts, srcs, sizes, count)) }
    cuMemcpy3DBatchAsync | cuMemcpy3DBatchAsync_ptsz(
        count: Count<usize>, copies: In<CUDA_MEMCPY3D_BATCH_OP>, failed: Out<u64>, flags: u64,
        on: RawStream
    ) { after copy_batch(on, copies.each(count)) }
    cuMemcpy3DBatchAsync_v2 | cuMemcpy3DBatchAsync_v2_ptsz(
        count: Count<usize>, copies: In<CUDA_MEMCPY3D_BATCH_OP>, flags: u64, on: RawStream
    ) { after copy_batch(on, copies.each(count)) }

    // Memsets, which count elements
    cuMemsetD8_v2 | cuMemsetD8_v2_ptds(dst: Address, value: u8, count: u64) {
        after set(DEFAULT, dst, count)
    }
    cuMemsetD16_v2 | cuMemsetD16_v2_ptds(dst: Address, value: u16, count: u64) {
        after set(DEFAULT, dst, 2 * count)
    }
    cuMemsetD32_v2 | cuMemsetD32_v2_ptds(dst: Address, value: u32, count: u64) {
        after set(DEFAULT, dst, 4 * count)
    }
    cuMemsetD8Async | cuMemsetD8Async_ptsz(dst: Address, value: u8, count: u64, on: RawStream) {
        after set(on, dst, count)
    }
    cuMemsetD16Async | cuMemsetD16Async_ptsz(dst: Address, value: u16, count: u64, on: RawStream) {
        after set(on, dst, 2 * count)
    }
    cuMemsetD32Async | cuMemsetD32Async_ptsz(dst: Address, value: u32, count: u64, on: RawStream) {
        after set(on, dst, 4 * count)
    }
    cuMemsetD2D8_v2 | cuMemsetD2D8_v2_ptds(
        dst: Address, pitch: u64, value: u8, width: u64, rows: u64
    ) { after set_rows(DEFAULT, dst, pitch, width, rows) }
    cuMemsetD2D16_v2 | cuMemsetD2D16_v2_ptds(
        dst: Address, pitch: u64, value: u16, width: u64, rows: u64
    ) { after set_rows(DEFAULT, dst, pitch, 2 * width, rows) }
    cuMemsetD2D32_v2 | cuMemsetD2D32_v2_ptds(
        dst: Address, pitch: u64, value: u32, width: u64, rows: u64
    ) { after set_rows(DEFAULT, dst, pitch, 4 * width, rows) }
    cuMemsetD2D8Async | cuMemsetD2D8Async_ptsz(
        dst: Address, pitch: u64, value: u8, width: u64, rows: u64, on: RawStream
    ) { after set_rows(on, dst, pitch, width, rows) }
    cuMemsetD2D16Async | cuMemsetD2D16Async_ptsz(
        dst: Address, pitch: u64, value: u16, width: u64, rows: u64, on: RawStream
    ) { after set_rows(on, dst, pitch, 2 * width, rows) }
    cuMemsetD2D32Async | cuMemsetD2D32Async_ptsz(
        dst: Address, pitch: u64, value: u32, width: u64, rows: u64, on: RawStream
    ) { after set_rows(on, dst, pitch, 4 * width, rows) }
}
