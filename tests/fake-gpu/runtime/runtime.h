// libcudart, built once for each RUNTIME_MAJOR. The versions differ as the real ones may, so that
// between them they cover the ways in which a runtime uses the driver:
//
//       Finds it by           Loads       Launches      Copies by
//   11  cuGetProcAddress      modules     CUfunctions   direction
//   12  cuGetProcAddress_v2   libraries   CUfunctions   direction
//   13  cuGetProcAddress_v2   libraries   CUkernels     address alone
#pragma once
#include "core/twin.h"
#include "link.h"
#include <cuda_runtime_api.h>
#include <string.h>

// Remembers a failure for cudaGetLastError.
cudaError_t rig_note(unsigned status);

// A driver call that needs a context, and one that does not.
#define DRIVER(export, ...) rig_note(rig_bind_context() ?: CALL(export, __VA_ARGS__))
#define QUERY(export, ...) rig_note(CALL(export, __VA_ARGS__))

static inline CUdeviceptr address_of(const void *pointer) { return (CUdeviceptr)pointer; }

// What the driver takes for a registered host stub or variable. Code is loaded on first use.
cudaError_t rig_resolve_kernel(CUfunction *out, const void *stub);
cudaError_t rig_resolve_variable(CUdeviceptr *out, const void *variable);

CUDA_MEMCPY3D rig_convert_copy(const struct cudaMemcpy3DParms *copy);
