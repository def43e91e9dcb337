#include "players.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "sanitize/accesses.h"

// NOLINTBEGIN(performance-no-int-to-ptr, bugprone-reserved-identifier, bugprone-suspicious-include)

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef struct {
    uint x, y;
} uint2;
typedef struct {
    uint x, y, z, w;
} uint4;
typedef struct {
    ulong x, y;
} ulong2;
typedef struct {
    ulong x, y, z, w;
} ulong4;

static _Thread_local struct {
    uint tid_x, tid_y, tid_z, ntid_x, ntid_y, ntid_z;
    uint ctaid_x, ctaid_y, ctaid_z, nctaid_x, nctaid_y, nctaid_z;
    uint laneid, smid;
} special;

#define global
#define local
#define SPECIAL(name) special.name
#define __nvvm_membar_sys __sync_synchronize
#define __sync_swap __sync_lock_test_and_set
#define load_near(from) (*(from))
#define load_in_block(from) (*(ulong *)(from))
#define store_record(to, value) (*(ulong *)(to) = (value))
#define generic_address(shared) ((ulong)(shared))
#define set_bits(word, bits) (*(uint *)(word) |= (bits))
#define raise_far(to, value) (*(to) = *(to) > (value) ? *(to) : (value))
#define raise_shared raise_far
#define active_lanes() (1U << special.laneid)
#define ballot(lanes, holds) ((holds) ? (lanes)&active_lanes() : 0)
#define block_barrier()
#define fence_gpu()

/* What lane 0 gave last */
static uint value_in_lane(uint lanes, uint value, uint lane) {
    static _Thread_local uint kept;
    return special.laneid == lane || !(lanes >> lane & 1) ? kept = value : kept;
}

#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
// clang-format off
#include "sanitize/runtime/reports.cl"
#include "sanitize/runtime/bounds.cl"
#include "sanitize/runtime/thread.cl"
#include "sanitize/runtime/order.cl"
#include "sanitize/runtime/pages.cl"
#include "sanitize/runtime/records.cl"
#include "sanitize/runtime/suspicions.cl"
#include "sanitize/runtime/accesses.cl"
#include "sanitize/runtime/blocks.cl"
// clang-format on

enum {
    STATE_BYTES = 16 << 10,
    LOW_ADDRESS = 1 << 28
};

static struct played_thread *become(struct player player) {
    special = (__typeof__(special)){.tid_x = player.thread,
                                    .ntid_x = player.launch->threads,
                                    1,
                                    1,
                                    player.block,
                                    .nctaid_x = player.launch->blocks,
                                    1,
                                    1,
                                    player.thread % 32};
    return &player.launch->all[player.block][player.thread];
}

static uint4 vector(const uint32_t words[4]) {
    return (uint4){words[0], words[1], words[2], words[3]};
}

#define AS(player)                                                                                 \
    (player).launch->tally, vector(become(player)->fixed), vector(become(player)->clock),          \
        (player).launch->traits

static void set_clock(struct player player, uint4 clock) {
    memcpy(become(player)->clock, &clock, sizeof clock);
}

/* An address in shared memory has 32 bits. */
static uint32_t state_of(uint32_t block) {
    static char *states;
    if (!states)
        states = mmap((void *)LOW_ADDRESS, MOST_PLAYED_BLOCKS * STATE_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (states != (void *)LOW_ADDRESS)
        abort();
    return LOW_ADDRESS + block * STATE_BYTES;
}

void play_start(struct played_launch *launch) {
    for (uint32_t i = 0; i < launch->blocks * launch->threads; i++) {
        struct player player = {launch, i / launch->threads, i % launch->threads};
        struct played_thread *thread = become(player);
        uint4 who = gpuwhy_identify(launch->tally, (uint)launch->word, (uint)(launch->word >> 32));
        bool has_state = launch->traits & USES_BLOCK_STATE;
        *thread = (struct played_thread){
            {who.x, who.y, who.z, has_state ? state_of(player.block) : 0}, {0, 0, 0, who.w}};
        if (has_state)
            gpuwhy_begin(AS(player), PLAYED_SHARED_START, PLAYED_SHARED_START + PLAYED_SHARED_BYTES,
                         launch->has_own_shadow ? PLAYED_SHARED_BYTES / 4 : 0);
    }
}

void play_access(struct player player, struct played_access access) {
    if (access.note && access.writes)
        gpuwhy_write_global(AS(player), access.address, access.note, access.code, access.value);
    else if (access.note)
        gpuwhy_read_global(AS(player), access.address, access.note, access.code);
    else if (access.writes)
        gpuwhy_write_shared(AS(player), (uint)access.address, access.code, access.value);
    else
        gpuwhy_read_shared(AS(player), (uint)access.address, access.code);
}

void play_release(struct player player, bool to_gpu) {
    set_clock(player, gpuwhy_release(AS(player), to_gpu));
}

void play_signal(struct player player) {
    set_clock(player, gpuwhy_signal(AS(player)));
}

void play_acquire(struct player player) {
    gpuwhy_acquire(AS(player));
}

void play_copies(struct player player, bool closes, uint32_t left) {
    gpuwhy_copies(AS(player), closes, left);
}

void play_barrier(struct played_launch *launch, uint32_t block, uint32_t count, uint32_t split) {
    uint passed = 0;
    for (uint32_t i = 0; i < 2 * count; i++) {
        struct player player = {launch, block, i < count ? i : i - count};
        uint site = player.thread < split ? 1 : 2;
        if (i < count)
            passed = gpuwhy_arrive(AS(player), ALIGNED_BARRIER | site);
        else
            set_clock(player, gpuwhy_depart(AS(player), ALIGNED_BARRIER | site, site, passed));
    }
}

void play_end(struct player player) {
    gpuwhy_end(AS(player));
}

bool play_bounds(const struct checks_parameter *checks, struct checked_pointer pointer,
                 uint64_t address, uint32_t site) {
    struct question question = {checks->tally,  checks->kernel_key | site,
                                address,        sizeof(int),
                                pointer.bounds, sizeof(int),
                                ACCESS_WRITE,   false};
    gpuwhy_judge(&question);
    return question.is_made;
}

struct checked_pointer play_look_up(const struct checks_parameter *checks, uint64_t address) {
    ulong4 found = gpuwhy_find((const ulong *)checks->table, address);
    return (struct checked_pointer){{found.x, found.y}, found.z};
}

// NOLINTEND(performance-no-int-to-ptr, bugprone-reserved-identifier, bugprone-suspicious-include)
