// A kernel's facts from PTX text. PTX has no register count, so `.maxnreg` stands in for one.
#include "image.h"
#include <ctype.h>
#include <stdlib.h>

static const char *find(const char *from, const char *end, const char *word) {
    return from < end ? memmem(from, end - from, word, strlen(word)) : NULL;
}

// Just past the kernel's name.
static const char *find_entry(const char *text, const char *name) {
    size_t length = strlen(name);
    while ((text = strstr(text, ".entry"))) {
        text += strlen(".entry");
        text += strspn(text, " \t\n");
        if (!strncmp(text, name, length) && strchr("({ \t\n", text[length])) return text + length;
    }
    return NULL;
}

typedef struct {
    size_t size, alignment;
} Variable;

// Reads `.param .align 8 .b8 name[24]`, `.param .u64 .ptr .align 1 name` and the like.
static Variable read_declaration(const char *text) {
    const char *end = text + strcspn(text, ",;)"), *type = text;
    while ((type = find(type + 1, end, ".")) && !(type[1] && isdigit(type[2]))) {
    }
    size_t element = (type ? atoi(type + 2) / 8 : 0) ?: 1;
    const char *align = type ? find(text, type, ".align") : NULL, *count = find(text, end, "[");
    return (Variable){count ? element * atol(count + 1) : element,
                      align ? (size_t)atol(align + strlen(".align")) : element};
}

static size_t bytes_declared(const char *body, const char *end, const char *space) {
    size_t total = 0;
    for (const char *at = body; (at = find(at + 1, end, space));) {
        bool declares = isspace(at[-1]) || at[-1] == '{' || at[-1] == ';'; // and is not `ld.shared`
        if (declares) total += read_declaration(at).size;
    }
    return total;
}

KernelFacts inspect_ptx(const char *text, const char *name) {
    const char *entry = find_entry(text, name);
    if (!entry) return (KernelFacts){0};
    const char *end = strstr(entry, ".entry") ?: strchr(entry, '\0');
    const char *body = find(entry, end, "{") ?: end, *registers = find(entry, body, ".maxnreg");
    KernelFacts facts = {.found = true,
                         .registers = registers ? atoi(registers + strlen(".maxnreg")) : 0,
                         .shared_bytes = bytes_declared(body, end, ".shared"),
                         .local_bytes = bytes_declared(body, end, ".local")};
    size_t used = 0;
    for (const char *at = entry; (at = find(at + 1, body, ".param "));) {
        Variable variable = read_declaration(at);
        Parameter parameter = {round_up(used, variable.alignment), variable.size};
        facts_set_parameter(&facts, facts.parameter_count, parameter);
        used = parameter.offset + parameter.size;
    }
    return facts;
}
