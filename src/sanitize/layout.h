/* What checked kernels share with the host. It is C and OpenCL C. */
#ifdef __OPENCL_C_VERSION__
typedef uint uint32_t;
typedef ulong uint64_t;
#else
#pragma once
#include <stdint.h>
#endif

/* Sizes, with a start of 0, that let every real address pass.  */
#define SIZE_OF_NO_POINTER ((uint64_t)1 << 62)
#define SIZE_OF_MIXED_POINTERS (SIZE_OF_NO_POINTER + 1)

/* A size with this bit fails every quick test. Three more bits then say whether reads, writes and
 * atomics are denied. */
#define SIZE_IS_RESTRICTED ((uint64_t)1 << 63)
#define DENIED_SHIFT 58
#define ALL_DENIED 7U
#define SIZE_OF_FREED (SIZE_IS_RESTRICTED | (uint64_t)ALL_DENIED << DENIED_SHIFT)
#define PLAIN_SIZE(size)                                                                           \
    ((size)&SIZE_IS_RESTRICTED ? (size) & (((uint64_t)1 << DENIED_SHIFT) - 1) : (size))

/* A site that uses a freed buffer, and overruns another, has two findings. */
#define KEY_OF_FREED ((uint32_t)1 << 31)

/* The key of a finding about threads also has its kind, and the low bits of the other side's site.
 */
#define TROUBLE_SHIFT 48
#define OTHER_SITE_SHIFT 53
#define TROUBLE_IN_KEY(key) ((uint32_t)((key) >> TROUBLE_SHIFT) & 31)
#define KERNEL_IN_KEY(key) ((uint32_t)((key) >> 32) & 0xffff)

enum {
    MOST_COUNTED = 1024, /* repeats of a finding about threads */
    MOST_POINTER_SLOTS = 48,
    MOST_VIOLATIONS = 500 /* in a context */
};

struct bounds {
    uint64_t start;
    uint64_t size;
};

struct checked_pointer {
    struct bounds bounds;
    uint64_t note; /* see shadow.h */
};

/* The parameter that a checked kernel or function has after its own. It ends with its last slot. */
struct checks_parameter {
    uint64_t tally;      /* the address of a struct tally */
    uint64_t table;      /* the address of the address of a struct buffer_table */
    uint64_t kernel_key; /* its number, in the upper half */
    uint64_t launch;     /* see shadow.h */
    struct checked_pointer slots[MOST_POINTER_SLOTS];
};

/* Pointers from `reach_start` to `reach_end`, both included, are taken to be of this buffer. */
struct buffer_row {
    uint64_t reach_start;
    uint64_t reach_end;
    struct bounds bounds;
    uint64_t note;
};

/* It never changes once a kernel may read it. */
struct buffer_table {
    uint64_t own_address;
    uint64_t count;
    struct buffer_row rows[]; /* in the order of their addresses */
};

/* What a twin hands to gpuwhy_judge(), in its local memory. */
struct question {
    uint64_t tally;
    uint64_t key;
    uint64_t address;
    uint64_t bytes;
    struct bounds bounds;
    uint32_t alignment;
    uint32_t kind;    /* 0, 1 and 2 for a read, a write and an atomic */
    uint32_t is_made; /* the answer */
};

/* The first bad access of one site in one kernel. */
struct violation {
    uint64_t key; /* the kernel's number in the upper half, and the site's; written last */
    uint64_t count;

    uint64_t address;
    uint64_t bytes;
    struct bounds bounds;
    uint32_t block[3];
    uint32_t thread[3];
    uint32_t grid_size[2];
    uint32_t block_size[2];
};

/* In the host's memory, so that it outlives a fault. */
struct violation_page {
    uint32_t has_news;
    uint32_t overflowed;
    struct violation violations[MOST_VIOLATIONS]; /* in the order that they happened */
};

/* In the GPU's memory, where atomics are fast. Its rows are parallel to the page's. */
struct tally {
    /* Each is a packed struct shadow_area. */
    uint64_t pages; /* of global memory */
    uint64_t units; /* of shared memory, counted in multiprocessors */
    uint64_t launch_tables;
    uint64_t has_lost_writes; /* through a pointer of no known buffer */
    uint64_t page;

    uint64_t keys[MOST_VIOLATIONS];
    uint64_t counts[MOST_VIOLATIONS];
};
