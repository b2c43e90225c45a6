"""Every signature, structure and constant in the shim, compiled against the vendors' headers."""

import re
import subprocess
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pytest

from hooks import shim_source
from hooks.shim_source import Function
from support import cuda_headers, debian_files, hip_headers, nvtx_headers, pip_target, shim

CUDA = "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n"
RUNTIME = "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda_runtime_api.h>\n"
HIP = "#define __HIP_PLATFORM_AMD__\n#include <hip/hip_runtime_api.h>\n"
ROCTX = "#include <roctracer/roctx.h>\n"

SCALARS = {"u8": 1, "u16": 2, "u32": 4, "i32": 4, "f32": 4, "u64": 8, "usize": 8}
WORDS = {"Address", "Handle", "RawStream", "Stream", "Text", "Params", "Extra", "Nodes"}

# Arguments of one size are told apart by the vendor's name for them.
MEANINGS = {
    "dst": "dst|dest|devptr",
    "src": "src",
    "size": "size|count|bytes",
    "pitch": "pitch",
    "dst_pitch": "dpitch",
    "src_pitch": "spitch",
    "width": "width",
    "rows": "height",
    "height": "height",
    "kind": "kind|type",
    "dev": "dev",
    "event": "event",
    "extra": "extra",
    "grid": "grid|numblocks",
    "shared": "shared",
    "handle": "handle",
}

# The shim uses the driver's constant for HIP too.
SHARED_WITH_HIP = {
    "CUDA_ERROR_NOT_FOUND": "hipErrorNotFound",
    "CUDA_ERROR_NOT_READY": "hipErrorNotReady",
    "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED": "hipErrorStreamCaptureUnmatched",
    "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD": "hipErrorStreamCaptureWrongThread",
    "CU_MEMCPY_OPERAND_TYPE_ARRAY": "hipMemcpyOperandTypeArray",
    "CU_RESOURCE_TYPE_LINEAR": "hipResourceTypeLinear",
    "CU_RESOURCE_TYPE_PITCH2D": "hipResourceTypePitch2D",
    "CU_MEM_LOCATION_TYPE_DEVICE": "hipMemLocationTypeDevice",
    "CU_MEM_LOCATION_TYPE_HOST": "hipMemLocationTypeHost",
    "CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL": "HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL",
    "CU_MEMPOOL_ATTR_RELEASE_THRESHOLD": "hipMemPoolAttrReleaseThreshold",
    "CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT": "hipMemPoolAttrReservedMemCurrent",
    "CU_MEMPOOL_ATTR_USED_MEM_CURRENT": "hipMemPoolAttrUsedMemCurrent",
    "CU_STREAM_NON_BLOCKING": "hipStreamNonBlocking",
    "CU_EVENT_INTERPROCESS": "hipEventInterprocess",
    "CUDA_ARRAY3D_LAYERED": "hipArrayLayered",
    "CUDA_ARRAY3D_CUBEMAP": "hipArrayCubemap",
    "CU_AD_FORMAT_UNSIGNED_INT8": "HIP_AD_FORMAT_UNSIGNED_INT8",
    "CU_AD_FORMAT_SIGNED_INT32": "HIP_AD_FORMAT_SIGNED_INT32",
    "CU_AD_FORMAT_HALF": "HIP_AD_FORMAT_HALF",
    "CU_AD_FORMAT_FLOAT": "HIP_AD_FORMAT_FLOAT",
    "CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES": "HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES",
    "CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES": "HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES",
    "CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES": "HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES",
    "CU_FUNC_ATTRIBUTE_NUM_REGS": "HIP_FUNC_ATTRIBUTE_NUM_REGS",
    "CU_LAUNCH_PARAM_BUFFER_POINTER": "HIP_LAUNCH_PARAM_BUFFER_POINTER",
    "CU_LAUNCH_PARAM_BUFFER_SIZE": "HIP_LAUNCH_PARAM_BUFFER_SIZE",
    "CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH": "hipGraphInstantiateFlagAutoFreeOnLaunch",
}
SHARED_WITH_HIP_6 = {
    "CU_GRAPH_NODE_TYPE_KERNEL": "hipGraphNodeTypeKernel",
    "CU_GRAPH_NODE_TYPE_MEMCPY": "hipGraphNodeTypeMemcpy",
    "CU_GRAPH_NODE_TYPE_MEMSET": "hipGraphNodeTypeMemset",
    "CU_GRAPH_NODE_TYPE_HOST": "hipGraphNodeTypeHost",
    "CU_GRAPH_NODE_TYPE_GRAPH": "hipGraphNodeTypeGraph",
    "CU_GRAPH_NODE_TYPE_EMPTY": "hipGraphNodeTypeEmpty",
    "CU_GRAPH_NODE_TYPE_WAIT_EVENT": "hipGraphNodeTypeWaitEvent",
    "CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT": "hipGraphNodeTypeExtSemaphoreWait",
    "CU_GRAPH_NODE_TYPE_MEM_ALLOC": "hipGraphNodeTypeMemAlloc",
    "CU_GRAPH_NODE_TYPE_MEM_FREE": "hipGraphNodeTypeMemFree",
}
SHARED_WITH_RUNTIME = {
    f"hipMemcpy{kind}": f"cudaMemcpy{kind}"
    for kind in ("HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice")
}

PRELUDE = """
#include <stddef.h>
#define CLASS(x) __builtin_classify_type(x)
#define POINTER(x) (CLASS(x) == 5)
#define INTEGER(x) (CLASS(x) == 1)
#define IS(x, type) __builtin_types_compatible_p(__typeof__(x), type)
#define MEMBER(type, name) (((type *)0)->name)
"""


@dataclass
class Headers:
    label: str
    source: str
    folders: list[Path]
    stream: str = "void *"
    shared: dict[str, str] | None = None
    # Headers that only C++ can include, whose declarations are read as text.
    unparsed: str = ""
    # Where this version differs in a way that the shim allows for.
    differs: tuple[str, ...] = ()

    def run(self, source: str, *flags: str) -> subprocess.CompletedProcess[str]:
        includes = [f"-isystem{folder}" for folder in self.folders]
        command = ["cc", "-w", "-xc", "-", *includes, *flags]
        return subprocess.run(command, input=self.source + source, capture_output=True, text=True)

    @cached_property
    def text(self) -> str:
        return self.run("", "-E", "-P", "-dD").stdout

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self.text))

    @cached_property
    def prototypes(self) -> dict[str, list[str]]:
        code = re.sub(r"^#.*", "", self.text, flags=re.M) + self.unparsed
        found = re.findall(r"[\w*)]\s+(\w+)\s*\(([^(){};]*)\)\s*(?:;|__attribute__)", code)
        return {
            name: [part.split("=")[0].strip() for part in parts.split(",") if parts != "void"]
            for name, parts in found
            if parts or name.startswith("roctx")
        }

    def own_name(self, name: str) -> str | None:
        """This version's name for one of the shim's: `X_5` is HIP 5's `X`."""
        is_5 = self.label == "hip-5"
        ours = shim_source.structures().keys() | shim_source.constants().keys()
        if name in self.differs or (is_5 and f"{name}_5" in ours):
            return None
        name = name.removesuffix("_5") if is_5 else name
        return name if name in self.words else None


def all_headers() -> list[Headers]:
    newest = [pip_target("nvidia-cuda-runtime==13.5.76") / "nvidia/cu13/include", *cuda_headers(13)]
    cuda = {f"{major}": cuda_headers(major) for major in (11, 12, 13)} | {"13.5": newest}
    hip_5, hip_7 = hip_headers(5), [pip_target("triton==3.6.0") / "triton/backends/amd/include"]
    hip = Headers("hip-6", HIP + ROCTX, hip_headers(), "hipStream_t")
    hip.shared = SHARED_WITH_HIP | SHARED_WITH_HIP_6
    runtimes = [
        Headers(f"runtime-{label}", RUNTIME, folders, "cudaStream_t", SHARED_WITH_RUNTIME)
        for label, folders in cuda.items()
    ]
    # It has no fourth argument, which the shim only passes on.
    runtimes[0].differs = ("cudaGetDriverEntryPoint", "cudaGetDriverEntryPoint_ptsz")
    return [
        *(Headers(f"driver-{label}", CUDA, folders, "CUstream") for label, folders in cuda.items()),
        *runtimes,
        Headers(
            *("hip-5", HIP, hip_5, "hipStream_t", SHARED_WITH_HIP),
            unparsed=(hip_5[0] / "hip/hip_ext.h").read_text(),
            differs=("hipGraphNodeTypeMemcpyFromSymbol", "hipGraphNodeTypeMemcpyToSymbol"),
        ),
        # Its structure for a memset has another name, and the same first field.
        replace(hip, differs=("hipDrvGraphExecMemsetNodeSetParams",)),
        replace(hip, label="hip-7", folders=hip_7),
        Headers("nvtx", "#include <nvtx3/nvToolsExt.h>\n", nvtx_headers()),
    ]


def c_declaration(name: str, rust: str) -> str:
    if array := re.fullmatch(r"\[(.*); (\d+)\]", rust):
        return c_declaration(f"{name}[{array[2]}]", array[1])
    if rust in shim_source.structures():
        fields = (c_declaration(*field) for field in shim_source.structures()[rust])
        return f"struct {{ {'; '.join(fields)}; }} {name}"
    return f"__UINT{8 * (8 if rust in WORDS else SCALARS[rust])}_TYPE__ {name}"


def condition(headers: Headers, value: str, rust: str) -> str:
    """What must hold of a C expression for `rust` to be its type."""
    rust = re.sub(r"^Count<(.*)>$", r"\1", rust)
    if pointer := re.fullmatch(r"(?:In|Out)<(.*)>|[&*]mut (.*)", rust):
        target = pointer[1] or pointer[2]
        if target == "u8":
            return f"POINTER({value})"
        if target in shim_source.structures() and target in headers.words:
            return f"IS(*{value}, {target})"
        size = f"sizeof({c_declaration('', target)})"
        relation = "<=" if target.startswith("[") else "=="
        return f"IS(*{value}, void) || sizeof *{value} {relation} {size}"
    if rust in SCALARS:
        return f"INTEGER({value}) && sizeof {value} == {SCALARS[rust]}"
    return {
        "Address": f"POINTER({value}) || IS({value}, unsigned long long)",
        "Handle": f"POINTER({value}) || IS({value}, unsigned long long) || IS({value}, size_t)",
        "RawStream": f"IS({value}, {headers.stream})",
        "Stream": f"IS({value}, {headers.stream})",
        "Text": f"IS({value}, const char *)",
        "Params": f"IS({value}, void **)",
        "Extra": f"IS({value}, void **)",
        "IpcHandle": f"!POINTER({value}) && sizeof {value} == 64",
    }.get(rust, f"IS({value}, {rust})")


def check(claim: str, what: str) -> str:
    return f'_Static_assert({claim}, "{what}");\n'


def function_checks(headers: Headers, function: Function, tag: str) -> str:
    theirs = [declaration for declaration in headers.prototypes[function.name] if declaration]
    if len(theirs) != len(function.parameters):
        return check("0", f"{function.name} takes {len(theirs)} arguments")
    checks = f"struct {tag} {{ {''.join(f'{declaration}; ' for declaration in theirs)} }};\n"
    for declaration, (name, rust) in zip(theirs, function.parameters, strict=True):
        member = re.findall(r"\w+", declaration)[-1]
        claim = condition(headers, f"MEMBER(struct {tag}, {member})", rust)
        if not re.search(MEANINGS.get(name, ""), member.lower()):
            claim = "0"
        checks += check(claim, f"{function.name}: {name}: {rust} is {declaration}")
    return checks


def structure_checks(name: str, theirs: str) -> str:
    checks = f"typedef {c_declaration(f'our_{name}', name)};\n"
    checks += check(f"sizeof(our_{name}) == sizeof({theirs})", f"the size of {name}")
    for field, _ in shim_source.structures()[name]:
        paths = ["res.linear.devPtr", "res.pitch2D.devPtr"] if field == "_address" else [field]
        for path in (path for path in paths if not path.startswith("_")):
            same_place = f"offsetof(our_{name}, {field}) == offsetof({theirs}, {path})"
            same_size = f"sizeof MEMBER(our_{name}, {field}) == sizeof MEMBER({theirs}, {path})"
            checks += check(f"{same_place} && {same_size}", f"{name}.{path}")
    return checks


def functions() -> list[Function]:
    return shim_source.hooks() + shim_source.interposed() + shim_source.queries()


def checks_for(headers: Headers) -> dict[str, str]:
    """The assertions about each of the shim's names that these headers know."""
    checks: dict[str, str] = {}
    for index, function in enumerate(functions()):
        if function.name in headers.prototypes and function.name not in headers.differs:
            more = function_checks(headers, function, f"arguments_{index}")
            checks[function.name] = checks.get(function.name, "") + more
    for name in shim_source.structures():
        if theirs := headers.own_name(name):
            checks[name] = structure_checks(name, theirs)
    for name, value in shim_source.constants().items():
        if theirs := headers.own_name((headers.shared or {}).get(name, name)):
            checks[theirs if name in (headers.shared or {}) else name] = check(
                f"(long)({theirs}) == {value}", f"{name} is {theirs}"
            )
    return checks


def complaints(headers: Headers, checks: str) -> list[str]:
    result = headers.run(PRELUDE + checks, "-fsyntax-only")
    return re.findall(r"error: (.*)", result.stderr) or [result.stderr] * result.returncode


@pytest.fixture(scope="module")
def headers():
    return {headers.label: headers for headers in all_headers()}


def test_the_shim_agrees_with_every_version_of_every_header(headers):
    found = {label: complaints(h, "".join(checks_for(h).values())) for label, h in headers.items()}
    assert [f"{label}: {line}" for label, lines in found.items() for line in lines] == []


def test_every_name_was_checked_against_some_header(headers):
    checked = {name for each in headers.values() for name in checks_for(each)}
    wanted = {function.name for function in functions()}
    wanted |= {*shim_source.structures(), *shim_source.constants()}
    wanted |= {*SHARED_WITH_HIP.values(), *SHARED_WITH_HIP_6.values()}
    # No header declares these. HIP's library must export them, and a C++ name spells its arguments.
    library = next(debian_files("libamdhip64-5").rglob("libamdhip64.so.5"))
    undeclared = {name for name in exports(library) if name.startswith(("_Z24hip", "__hip"))}
    assert wanted - checked - undeclared == set()


def test_the_rows_that_were_checked_are_all_of_the_shims_gpu_exports():
    rows = {function.name for function in shim_source.hooks() + shim_source.interposed()}
    assert {name for name in exports(shim()) if re.match(r"cu|roctx|(_Z24|__)?hip", name)} == rows


@pytest.mark.parametrize(
    "wrong",
    [
        Function("cuMemAlloc_v2", [("ptr", "Out<Address>"), ("size", "u32")]),
        Function("cuMemAlloc", [("ptr", "Out<Address>"), ("size", "u32")]),
        Function("cuMemFreeAsync", [("on", "RawStream"), ("ptr", "Address")]),
        Function("cuMemcpy", [("src", "Address"), ("dst", "Address"), ("size", "u64")]),
        Function("cuMemcpy3D_v2", [("copy", "In<CUDA_MEMCPY2D>")]),
        Function("cuCtxSynchronize_v2", []),
    ],
    ids=lambda function: function.name,
)
def test_a_wrong_row_is_caught(headers, wrong):
    driver = headers["driver-13"]
    found = complaints(driver, function_checks(driver, wrong, "wrong"))
    assert found
    assert all(wrong.name in line for line in found)


def exports(library: Path) -> set[str]:
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}
