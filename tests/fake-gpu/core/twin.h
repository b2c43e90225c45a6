// Each file in a `twins` folder is compiled twice. The second time its functions get the suffix of
// their per-thread twins, in which the null stream is the calling thread's own.
#pragma once

#ifdef PER_THREAD_TWIN
#define PTSZ(name) name##_ptsz
#define PTDS(name) name##_ptds
#define SPT(name) name##_spt
#define DEFAULT_STREAM ((void *)2)
#else
#define PTSZ(name) name
#define PTDS(name) name
#define SPT(name) name
#define DEFAULT_STREAM ((void *)0)
#endif

static inline void *on(void *stream) { return stream ?: DEFAULT_STREAM; }
