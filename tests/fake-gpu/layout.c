// Reads a kernel's parameter layout from the .nv.info.<name> section of its own sm_90 cubin.
#include "kernel.h"
#include <dlfcn.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#define AT(type, base, offset) (*(const type *)((base) + (offset)))

static void read_cubin(Kernel *kernel, const unsigned char *image) {
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Shdr *sections = (const void *)(image + header->e_shoff);
    const char *names = (const char *)image + sections[header->e_shstrndx].sh_offset;
    for (int i = 0; i < header->e_shnum; i++) {
        const char *name = names + sections[i].sh_name;
        if (strncmp(name, ".nv.info.", 9) || strcmp(name + 9, kernel->name)) continue;
        kernel->params = 0;
        const unsigned char *record = image + sections[i].sh_offset,
                            *end = record + sections[i].sh_size;
        for (; record < end; record += 4 + (record[0] == 4 ? AT(uint16_t, record, 2) : 0)) {
            if (record[0] != 4 || (record[1] != 0x17 && record[1] != 0x45)) continue;
            int index = AT(uint16_t, record, 8);
            if (index >= MAX_PARAMS) continue;
            uint32_t packed = AT(uint32_t, record, 12);
            kernel->offset[index] = AT(uint16_t, record, 10);
            kernel->size[index] = record[1] == 0x17 ? packed >> 18 : packed & 0xffff;
            if (index >= kernel->params) kernel->params = index + 1;
        }
    }
}

void rig_read_layout(Kernel *kernel) {
    static size_t (*unzstd)(void *, size_t, const void *, size_t);
    if (!unzstd) unzstd = dlsym(dlopen("libzstd.so.1", RTLD_LAZY), "ZSTD_decompress");
    kernel->params = LAYOUT_UNKNOWN;
    if (!kernel->fatbin) return;
    const unsigned char *entry = kernel->fatbin + AT(uint16_t, kernel->fatbin, 6);
    const unsigned char *end = entry + AT(uint64_t, kernel->fatbin, 8);
    for (; entry < end && kernel->params < 0;
         entry += AT(uint32_t, entry, 4) + AT(uint64_t, entry, 8)) {
        if (AT(uint16_t, entry, 0) != 2 || AT(uint32_t, entry, 28) != 90) continue;
        const unsigned char *image = entry + AT(uint32_t, entry, 4);
        unsigned char *unpacked = NULL;
        if (AT(uint32_t, image, 0) == 0xFD2FB528) {
            size_t size = AT(uint64_t, entry, 56);
            unpacked = malloc(size);
            unzstd(unpacked, size, image, AT(uint32_t, entry, 16));
            image = unpacked;
        }
        if (!memcmp(image, ELFMAG, SELFMAG)) read_cubin(kernel, image);
        free(unpacked);
    }
}
