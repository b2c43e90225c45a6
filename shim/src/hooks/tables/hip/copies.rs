//! Copies and memsets.

use crate::hooks::tables::*;

hooks! {
    layer Hip;

    // Blocking copies
    hipMemcpy | hipMemcpy_spt(dst: Address, src: Address, size: u64, kind: u32) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(direction(kind), dst, src, size))
    }
    hipMemcpyWithStream(dst: Address, src: Address, size: u64, kind: u32, on: RawStream) {
        before submit_blocking(on); after copy(Transfer::new(direction(kind), dst, src, size))
    }
    hipMemcpyHtoD(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToDevice, dst, src, size))
    }
    hipMemcpyDtoH(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToHost, dst, src, size))
    }
    hipMemcpyDtoD(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, dst, src, size))
    }
    hipMemcpyPeer(dst: Address, to: u32, src: Address, from: u32, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, dst, src, size))
    }
    hipMemcpyToSymbol | hipMemcpyToSymbol_spt(
        symbol: Address, src: Address, size: u64, at: u64, kind: u32
    ) {
        before submit_blocking(DEFAULT);
        after copy(Transfer::new(direction(kind), SYMBOL, src, size))
    }
    hipMemcpyFromSymbol | hipMemcpyFromSymbol_spt(
        dst: Address, symbol: Address, size: u64, at: u64, kind: u32
    ) {
        before submit_blocking(DEFAULT);
        after copy(Transfer::new(direction(kind), dst, SYMBOL, size))
    }
    hipMemcpyHtoA(array: Handle, at: u64, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToDevice, ARRAY, src, size))
    }
    hipMemcpyAtoH(dst: Address, array: Handle, at: u64, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToHost, dst, ARRAY, size))
    }
    hipMemcpyDtoA(array: Handle, at: u64, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, ARRAY, src, size))
    }
    hipMemcpyAtoD(dst: Address, array: Handle, at: u64, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, dst, ARRAY, size))
    }
    hipMemcpyAtoA(dst: Handle, to: u64, src: Handle, from: u64, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, ARRAY, ARRAY, size))
    }
    hipMemcpyToArray(array: Handle, x: u64, y: u64, src: Address, size: u64, kind: u32) {
        before submit_blocking(DEFAULT);
        after copy(Transfer::new(direction(kind), ARRAY, src, size))
    }
    hipMemcpyFromArray | hipMemcpyFromArray_spt(
        dst: Address, array: Handle, x: u64, y: u64, size: u64, kind: u32
    ) {
        before submit_blocking(DEFAULT);
        after copy(Transfer::new(direction(kind), dst, ARRAY, size))
    }
    hipMemcpy2D | hipMemcpy2D_spt(
        dst: Address, dst_pitch: u64, src: Address, src_pitch: u64, width: u64, rows: u64,
        kind: u32
    ) {
        before submit_blocking(DEFAULT);
        after copy(Transfer::rows(kind, (dst, dst_pitch), (src, src_pitch), width, rows))
    }
    hipMemcpy2DToArray | hipMemcpy2DToArray_spt(
        array: Handle, x: u64, y: u64, src: Address, pitch: u64, width: u64, rows: u64, kind: u32
    ) {
        before submit_blocking(DEFAULT);
        after copy(Transfer::rows(kind, (ARRAY, 0), (src, pitch), width, rows))
    }
    hipMemcpy2DFromArray | hipMemcpy2DFromArray_spt(
        dst: Address, pitch: u64, array: Handle, x: u64, y: u64, width: u64, rows: u64, kind: u32
    ) {
        before submit_blocking(DEFAULT);
        after copy(Transfer::rows(kind, (dst, pitch), (ARRAY, 0), width, rows))
    }
    hipMemcpy2DArrayToArray(
        dst: Handle, dst_x: u64, dst_y: u64, src: Handle, x: u64, y: u64, width: u64, rows: u64,
        kind: u32
    ) {
        before submit_blocking(DEFAULT);
        after copy(Transfer::rows(kind, (ARRAY, 0), (ARRAY, 0), width, rows))
    }
    hipMemcpyParam2D | hipDrvMemcpy2DUnaligned(copy: In<hip_Memcpy2D>) {
        before submit_blocking(DEFAULT); after copy(copy)
    }
    hipMemcpy3D | hipMemcpy3D_spt(copy: In<hipMemcpy3DParms>) {
        before submit_blocking(DEFAULT); after copy(copy)
    }
    hipMemcpy3DPeer(copy: In<hipMemcpy3DPeerParms>) {
        before submit_blocking(DEFAULT); after copy(copy)
    }
    hipDrvMemcpy3D(copy: In<HIP_MEMCPY3D>) { before submit_blocking(DEFAULT); after copy(copy) }

    // Copies on a stream
    hipMemcpyAsync | hipMemcpyAsync_spt(
        dst: Address, src: Address, size: u64, kind: u32, on: RawStream
    ) { before submit(on); after copy(Transfer::new(direction(kind), dst, src, size)) }
    hipMemcpyHtoDAsync(dst: Address, src: Address, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(ToDevice, dst, src, size))
    }
    hipMemcpyDtoHAsync(dst: Address, src: Address, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(ToHost, dst, src, size))
    }
    hipMemcpyDtoDAsync(dst: Address, src: Address, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(OnDevice, dst, src, size))
    }
    hipMemcpyPeerAsync(dst: Address, to: u32, src: Address, from: u32, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(OnDevice, dst, src, size))
    }
    hipMemcpyToSymbolAsync | hipMemcpyToSymbolAsync_spt(
        symbol: Address, src: Address, size: u64, at: u64, kind: u32, on: RawStream
    ) { before submit(on); after copy(Transfer::new(direction(kind), SYMBOL, src, size)) }
    hipMemcpyFromSymbolAsync | hipMemcpyFromSymbolAsync_spt(
        dst: Address, symbol: Address, size: u64, at: u64, kind: u32, on: RawStream
    ) { before submit(on); after copy(Transfer::new(direction(kind), dst, SYMBOL, size)) }
    hipMemcpyHtoAAsync(array: Handle, at: u64, src: Address, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(ToDevice, ARRAY, src, size))
    }
    hipMemcpyAtoHAsync(dst: Address, array: Handle, at: u64, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(ToHost, dst, ARRAY, size))
    }
    hipMemcpy2DAsync | hipMemcpy2DAsync_spt(
        dst: Address, dst_pitch: u64, src: Address, src_pitch: u64, width: u64, rows: u64,
        kind: u32, on: RawStream
    ) {
        before submit(on);
        after copy(Transfer::rows(kind, (dst, dst_pitch), (src, src_pitch), width, rows))
    }
    hipMemcpy2DToArrayAsync | hipMemcpy2DToArrayAsync_spt(
        array: Handle, x: u64, y: u64, src: Address, pitch: u64, width: u64, rows: u64, kind: u32,
        on: RawStream
    ) { before submit(on); after copy(Transfer::rows(kind, (ARRAY, 0), (src, pitch), width, rows)) }
    hipMemcpy2DFromArrayAsync | hipMemcpy2DFromArrayAsync_spt(
        dst: Address, pitch: u64, array: Handle, x: u64, y: u64, width: u64, rows: u64, kind: u32,
        on: RawStream
    ) { before submit(on); after copy(Transfer::rows(kind, (dst, pitch), (ARRAY, 0), width, rows)) }
    hipMemcpyParam2DAsync(copy: In<hip_Memcpy2D>, on: RawStream) {
        before submit(on); after copy(copy)
    }
    hipMemcpy3DAsync | hipMemcpy3DAsync_spt(copy: In<hipMemcpy3DParms>, on: RawStream) {
        before submit(on); after copy(copy)
    }
    hipMemcpy3DPeerAsync(copy: In<hipMemcpy3DPeerParms>, on: RawStream) {
        before submit(on); after copy(copy)
    }
    hipDrvMemcpy3DAsync(copy: In<HIP_MEMCPY3D>, on: RawStream) {
        before submit(on); after copy(copy)
    }
    hipMemcpyBatchAsync(
        dsts: In<Address>, srcs: In<Address>, sizes: In<u64>, count: Count<usize>,
        attributes: In<u8>, indices: In<u8>, attribute_count: u64, failed: Out<u64>,
        on: RawStream
    ) { after copy_batch(on, Transfer::each(dsts, srcs, sizes, count)) }
    hipMemcpy3DBatchAsync(
        count: Count<usize>, copies: In<hipMemcpy3DBatchOp>, failed: Out<u64>, flags: u64,
        on: RawStream
    ) { after copy_batch(on, copies.each(count)) }

    // Memsets. Those with a D count elements.
    hipMemset | hipMemset_spt(dst: Address, value: u32, size: u64) { after set(DEFAULT, dst, size) }
    hipMemsetD8(dst: Address, value: u8, count: u64) { after set(DEFAULT, dst, count) }
    hipMemsetD16(dst: Address, value: u16, count: u64) { after set(DEFAULT, dst, 2 * count) }
    hipMemsetD32(dst: Address, value: u32, count: u64) { after set(DEFAULT, dst, 4 * count) }
    hipMemsetAsync | hipMemsetAsync_spt(dst: Address, value: u32, size: u64, on: RawStream) {
        after set(on, dst, size)
    }
    hipMemsetD8Async(dst: Address, value: u8, count: u64, on: RawStream) {
        after set(on, dst, count)
    }
    hipMemsetD16Async(dst: Address, value: u16, count: u64, on: RawStream) {
        after set(on, dst, 2 * count)
    }
    hipMemsetD32Async(dst: Address, value: u32, count: u64, on: RawStream) {
        after set(on, dst, 4 * count)
    }
    hipMemset2D | hipMemset2D_spt(dst: Address, pitch: u64, value: u32, width: u64, rows: u64) {
        after set_rows(DEFAULT, dst, pitch, width, rows)
    }
    hipMemsetD2D8(dst: Address, pitch: u64, value: u8, width: u64, rows: u64) {
        after set_rows(DEFAULT, dst, pitch, width, rows)
    }
    hipMemsetD2D16(dst: Address, pitch: u64, value: u16, width: u64, rows: u64) {
        after set_rows(DEFAULT, dst, pitch, 2 * width, rows)
    }
    hipMemsetD2D32(dst: Address, pitch: u64, value: u32, width: u64, rows: u64) {
        after set_rows(DEFAULT, dst, pitch, 4 * width, rows)
    }
    hipMemset2DAsync | hipMemset2DAsync_spt(
        dst: Address, pitch: u64, value: u32, width: u64, rows: u64, on: RawStream
    ) { after set_rows(on, dst, pitch, width, rows) }
    hipMemsetD2D8Async(dst: Address, pitch: u64, value: u8, width: u64, rows: u64, on: RawStream) {
        after set_rows(on, dst, pitch, width, rows)
    }
    hipMemsetD2D16Async(
        dst: Address, pitch: u64, value: u16, width: u64, rows: u64, on: RawStream
    ) { after set_rows(on, dst, pitch, 2 * width, rows) }
    hipMemsetD2D32Async(
        dst: Address, pitch: u64, value: u32, width: u64, rows: u64, on: RawStream
    ) { after set_rows(on, dst, pitch, 4 * width, rows) }
    hipMemset3D | hipMemset3D_spt(dst: hipPitchedPtr, value: u32, extent: hipExtent) {
        after set_box(DEFAULT, dst, extent)
    }
    hipMemset3DAsync | hipMemset3DAsync_spt(
        dst: hipPitchedPtr, value: u32, extent: hipExtent, on: RawStream
    ) { after set_box(on, dst, extent) }
}
