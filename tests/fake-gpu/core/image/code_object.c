// A kernel's facts from the `amdhsa.kernels` note of AMD's machine code, which is MessagePack.
#include "image.h"
#include <elf.h>

enum { AMDGPU_METADATA_NOTE = 32 };
typedef enum { NUMBER, STRING, LIST, MAP } Type;

// `size` is a number's value, a string's length, or how many items or pairs follow at `rest`.
typedef struct {
    Type type;
    uint64_t size;
    Bytes rest;
} Value;

static Value sized(Type type, Bytes at, int width) {
    uint64_t size = 0;
    for (int i = 1; i <= width; i++)
        size = size << 8 | at[i];
    return (Value){type, size, at + 1 + width};
}

// Only the types that compilers write here. Nil and the booleans read as 0.
static Value decode(Bytes at) {
    switch (*at) {
    case 0x00 ... 0x7f: return (Value){NUMBER, *at, at + 1};
    case 0x80 ... 0x8f: return (Value){MAP, *at & 0x0f, at + 1};
    case 0x90 ... 0x9f: return (Value){LIST, *at & 0x0f, at + 1};
    case 0xa0 ... 0xbf: return (Value){STRING, *at & 0x1f, at + 1};
    case 0xcc ... 0xcf: return sized(NUMBER, at, 1 << (*at - 0xcc));
    case 0xd9 ... 0xdb: return sized(STRING, at, 1 << (*at - 0xd9));
    case 0xdc ... 0xdd: return sized(LIST, at, 2 << (*at - 0xdc));
    case 0xde ... 0xdf: return sized(MAP, at, 2 << (*at - 0xde));
    default: return (Value){NUMBER, 0, at + 1};
    }
}

static Bytes skip(Bytes at) {
    Value value = decode(at);
    if (value.type == NUMBER) return value.rest;
    if (value.type == STRING) return value.rest + value.size;
    at = value.rest;
    for (uint64_t items = value.type == MAP ? 2 * value.size : value.size; items; items--)
        at = skip(at);
    return at;
}

static bool starts_with(Value value, const char *text) {
    return value.type == STRING && value.size >= strlen(text) &&
           !memcmp(value.rest, text, strlen(text));
}

static bool equals(Value value, const char *text) {
    return starts_with(value, text) && value.size == strlen(text);
}

// The number 0 if the map lacks the key.
static Value field(Bytes map, const char *key) {
    Value pairs = decode(map);
    for (Bytes at = pairs.rest; pairs.size--; at = skip(skip(at)))
        if (equals(decode(at), key)) return decode(skip(at));
    return (Value){0};
}

static KernelFacts read_kernel(Bytes kernel) {
    KernelFacts facts = {.found = true,
                         .registers = field(kernel, ".vgpr_count").size,
                         .shared_bytes = field(kernel, ".group_segment_fixed_size").size,
                         .local_bytes = field(kernel, ".private_segment_fixed_size").size};
    Value arguments = field(kernel, ".args");
    for (Bytes at = arguments.rest; arguments.size--; at = skip(at)) {
        Parameter parameter = {field(at, ".offset").size, field(at, ".size").size};
        if (!starts_with(field(at, ".value_kind"), "hidden_"))
            facts_set_parameter(&facts, facts.parameter_count, parameter);
    }
    return facts;
}

static Bytes find_metadata(Bytes elf) {
    Elf64_Ehdr header = READ(Elf64_Ehdr, elf, 0);
    for (int i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section = READ(Elf64_Shdr, elf, header.e_shoff + i * sizeof section);
        Bytes at = elf + section.sh_offset, end = at + section.sh_size;
        while (section.sh_type == SHT_NOTE && at < end) {
            Elf64_Nhdr note = READ(Elf64_Nhdr, at, 0);
            Bytes content = at + sizeof note + round_up(note.n_namesz, 4);
            if (note.n_type == AMDGPU_METADATA_NOTE) return content;
            at = content + round_up(note.n_descsz, 4);
        }
    }
    return NULL;
}

KernelFacts inspect_code_object(Bytes elf, const char *name) {
    Bytes metadata = find_metadata(elf);
    Value kernels = metadata ? field(metadata, "amdhsa.kernels") : (Value){0};
    for (Bytes at = kernels.rest; kernels.size--; at = skip(at))
        if (equals(field(at, ".name"), name)) return read_kernel(at);
    return (KernelFacts){0};
}
