// Another owner's memory: it gets an address here and costs this process nothing.
#pragma once
#include "base.h"

// A ticket is the 64 bytes of an IPC handle. The process that wrote it may not open it.
Status import_write_ticket(void *ticket, const void *address);
// Opening a ticket again gives the same address, and needs one more close.
Status import_open(Out out, const void *ticket);
Status import_close(const void *address);

// Memory from another API. The program frees a buffer that it has mapped.
Status import_external(Out out, size_t size);
Status import_map_external(Out out, Handle external, size_t offset, size_t size);
