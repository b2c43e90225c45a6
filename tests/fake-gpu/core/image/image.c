// Tells the formats apart, and opens the containers: fat binaries and clang's offload bundles.
#include "image.h"
#include <dlfcn.h>
#include <elf.h>
#include <stdlib.h>

typedef enum { TEXT, ELF, FAT_BINARY, BUNDLE, WRAPPER } Format;
#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"

static bool starts_with(const void *image, const char *magic) {
    return !strncmp(image, magic, strlen(magic));
}

static Format format_of(const void *image) {
    if (starts_with(image, ELFMAG)) return ELF;
    if (starts_with(image, "\x50\xed\x55\xba")) return FAT_BINARY;
    if (starts_with(image, BUNDLE_MAGIC)) return BUNDLE;
    bool from_nvcc = starts_with(image, "\xb1\x43\x62\x46"),
         from_hipcc = starts_with(image, "FPIH");
    return from_nvcc || from_hipcc ? WRAPPER : TEXT;
}

void facts_set_parameter(KernelFacts *facts, size_t index, Parameter parameter) {
    if (index >= facts->parameter_count) {
        facts->parameter_count = index + 1;
        facts->parameters = realloc(facts->parameters, (index + 1) * sizeof parameter);
    }
    facts->parameters[index] = parameter;
}

// A fat binary is a header and then entries, each a header and a payload.

enum { FAT_HEADER_SIZE = 6, FAT_CONTENT_SIZE = 8 };
enum {
    ENTRY_KIND = 0,
    ENTRY_HEADER_SIZE = 4,
    ENTRY_PAYLOAD_SIZE = 8,
    ENTRY_PACKED_SIZE = 16,
    ENTRY_ARCHITECTURE = 28,
    ENTRY_UNPACKED_SIZE = 56
};
enum { CUBIN_ENTRY = 2, SIMULATED_ARCHITECTURE = 90 };

static size_t fat_binary_size(Bytes image) {
    return READ(uint16_t, image, FAT_HEADER_SIZE) + READ(uint64_t, image, FAT_CONTENT_SIZE);
}

// Null where the machine has no libzstd, which leaves such a kernel's layout unknown.
static unsigned char *unpack(Bytes entry, Bytes payload) {
    static size_t (*decompress)(void *to, size_t room, const void *from, size_t size);
    void *zstd = decompress ? NULL : dlopen("libzstd.so.1", RTLD_LAZY);
    if (zstd) decompress = dlsym(zstd, "ZSTD_decompress");
    if (!decompress) return NULL;
    size_t size = READ(uint64_t, entry, ENTRY_UNPACKED_SIZE);
    unsigned char *unpacked = calloc(size + 1, 1);
    decompress(unpacked, size, payload, READ(uint32_t, entry, ENTRY_PACKED_SIZE));
    return unpacked;
}

static KernelFacts inspect_fat_binary(Bytes image, const char *name) {
    KernelFacts facts = {0};
    Bytes end = image + fat_binary_size(image),
          next = image + READ(uint16_t, image, FAT_HEADER_SIZE);
    while (next < end && !facts.found) {
        Bytes entry = next, payload = entry + READ(uint32_t, entry, ENTRY_HEADER_SIZE);
        next = payload + READ(uint64_t, entry, ENTRY_PAYLOAD_SIZE);
        if (READ(uint16_t, entry, ENTRY_KIND) != CUBIN_ENTRY ||
            READ(uint32_t, entry, ENTRY_ARCHITECTURE) != SIMULATED_ARCHITECTURE)
            continue;
        unsigned char *unpacked =
            starts_with(payload, "\x28\xb5\x2f\xfd") ? unpack(entry, payload) : NULL;
        if (format_of(unpacked ?: payload) == ELF) facts = inspect_cubin(unpacked ?: payload, name);
        free(unpacked);
    }
    return facts;
}

// A bundle is its magic, a count, and then for each part an offset, a size and a target's name.

typedef struct {
    uint64_t offset, size, name_size;
} BundlePart;

static BundlePart bundle_part(Bytes image, uint64_t index) {
    Bytes next = image + strlen(BUNDLE_MAGIC) + sizeof(uint64_t);
    while (index--)
        next += sizeof(BundlePart) + READ(BundlePart, next, 0).name_size;
    return READ(BundlePart, next, 0);
}

static uint64_t bundle_parts(Bytes image) { return READ(uint64_t, image, strlen(BUNDLE_MAGIC)); }

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

static size_t bundle_size(Bytes image) {
    size_t size = 0;
    for (uint64_t i = 0; i < bundle_parts(image); i++)
        size = larger(size, bundle_part(image, i).offset + bundle_part(image, i).size);
    return size;
}

static KernelFacts inspect_bundle(Bytes image, const char *name) {
    KernelFacts facts = {0};
    for (uint64_t i = 0; i < bundle_parts(image) && !facts.found; i++) {
        BundlePart part = bundle_part(image, i);
        if (part.size) facts = image_inspect(image + part.offset, name);
    }
    return facts;
}

static size_t elf_size(Bytes image) {
    Elf64_Ehdr header = READ(Elf64_Ehdr, image, 0);
    size_t size = larger(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                         header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
    for (int i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section = READ(Elf64_Shdr, image, header.e_shoff + i * sizeof section);
        if (section.sh_type < SHT_NOBITS) size = larger(size, section.sh_offset + section.sh_size);
    }
    return larger(size, sizeof header);
}

size_t image_size(const void *image) {
    switch (format_of(image)) {
    case TEXT: return strlen(image) + 1;
    case ELF: return elf_size(image);
    case FAT_BINARY: return fat_binary_size(image);
    case BUNDLE: return bundle_size(image);
    default: return 0;
    }
}

bool image_may_hold(const void *image, const char *name) {
    if (format_of(image) != TEXT || !strstr(image, ".entry")) return true;
    KernelFacts facts = inspect_ptx(image, name);
    free(facts.parameters);
    return facts.found;
}

KernelFacts image_inspect(const void *image, const char *name) {
    enum { WRAPPED_IMAGE = 8 };
    if (!image) return (KernelFacts){0};
    switch (format_of(image)) {
    case TEXT: return inspect_ptx(image, name);
    case FAT_BINARY: return inspect_fat_binary(image, name);
    case BUNDLE: return inspect_bundle(image, name);
    case WRAPPER: return image_inspect(READ(Bytes, image, WRAPPED_IMAGE), name);
    default: return platform.is_hip ? inspect_code_object(image, name) : inspect_cubin(image, name);
    }
}
