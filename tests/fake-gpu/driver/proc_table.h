// What cuGetProcAddress answers. The build writes one such table for each driver version.
#pragma once

typedef struct {
    const char *name;
    int flags, since;
    void *function;
} ProcRow;

// The rows of one name are in order of version. A null name ends the table.
extern const ProcRow proc_table[];
extern const int driver_version;
