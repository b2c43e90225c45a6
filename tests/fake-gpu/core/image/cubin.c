// A kernel's facts from the `.nv.info` and `.nv.shared` sections of NVIDIA's machine code.
#include "image.h"
#include <elf.h>

// A record is a format, an attribute, two bytes, and in the sized format that many more.
enum { SIZED_RECORD = 4, RECORD_HEADER = 4 };
enum {
    FRAME_SIZE = 0x11,
    PARAMETER_INFO = 0x17,
    REGISTER_COUNT = 0x2f,
    LARGE_PARAMETER_INFO = 0x45
};
// On sm_90 a kernel's shared section begins with bytes that the system keeps.
enum { RESERVED_SHARED_BYTES = 1024 };

static Elf64_Shdr section_at(Bytes elf, size_t index) {
    return READ(Elf64_Shdr, elf, READ(Elf64_Ehdr, elf, 0).e_shoff + index * sizeof(Elf64_Shdr));
}

// Of type SHT_NULL if there is none.
static Elf64_Shdr find_section(Bytes elf, const char *prefix, const char *name) {
    Elf64_Ehdr header = READ(Elf64_Ehdr, elf, 0);
    for (int i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section = section_at(elf, i);
        const char *own =
            (const char *)elf + section_at(elf, header.e_shstrndx).sh_offset + section.sh_name;
        if (!strncmp(own, prefix, strlen(prefix)) && !strcmp(own + strlen(prefix), name))
            return section;
    }
    return (Elf64_Shdr){0};
}

static bool symbol_is(Bytes elf, uint32_t index, const char *name) {
    Elf64_Shdr symbols = find_section(elf, ".symtab", "");
    Elf64_Sym symbol = READ(Elf64_Sym, elf, symbols.sh_offset + index * sizeof symbol);
    return !strcmp((const char *)elf + section_at(elf, symbols.sh_link).sh_offset + symbol.st_name,
                   name);
}

static void read_record(KernelFacts *facts, Bytes elf, int attribute, Bytes value,
                        const char *name) {
    if (attribute == PARAMETER_INFO || attribute == LARGE_PARAMETER_INFO) {
        uint32_t packed = READ(uint32_t, value, 8);
        size_t size = attribute == PARAMETER_INFO ? packed >> 18 : packed & 0xffff;
        facts_set_parameter(facts, READ(uint16_t, value, 4),
                            (Parameter){READ(uint16_t, value, 6), size});
    } else if (attribute == REGISTER_COUNT || attribute == FRAME_SIZE) {
        int *fact = attribute == REGISTER_COUNT ? &facts->registers : &facts->local_bytes;
        if (symbol_is(elf, READ(uint32_t, value, 0), name)) *fact = READ(uint32_t, value, 4);
    }
}

static void read_records(KernelFacts *facts, Bytes elf, Elf64_Shdr section, const char *name) {
    Bytes record = elf + section.sh_offset, end = record + section.sh_size;
    while (record < end) {
        bool sized = record[0] == SIZED_RECORD;
        if (sized) read_record(facts, elf, record[1], record + RECORD_HEADER, name);
        record += RECORD_HEADER + (sized ? READ(uint16_t, record, 2) : 0);
    }
}

KernelFacts inspect_cubin(Bytes elf, const char *name) {
    Elf64_Shdr own = find_section(elf, ".nv.info.", name);
    KernelFacts facts = {.found = own.sh_type != SHT_NULL};
    if (!facts.found) return facts;
    read_records(&facts, elf, own, name);
    read_records(&facts, elf, find_section(elf, ".nv.info", ""), name);
    size_t shared = find_section(elf, ".nv.shared.", name).sh_size;
    if (shared > RESERVED_SHARED_BYTES) facts.shared_bytes = shared - RESERVED_SHARED_BYTES;
    return facts;
}
