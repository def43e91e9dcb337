/* Plays the checks of a kernel's twin, with the real functions that twins call. */
#include "gpu.h"
#include "players.h"

/* In script_kernels.cu */
enum site {
    STORE_AT = 1,
    STORE_VIA = 4,
    ADD_READ,
    ADD_WRITE
};

static uint32_t code_of(enum site site, uint32_t flags) {
    return site << CODE_SITE_SHIFT | 2 << CODE_SIZE_SHIFT | flags;
}

static struct played_launch *start(const struct checks_parameter *checks, uint32_t blocks) {
    static _Thread_local struct played_launch launch;
    launch = (struct played_launch){checks->tally, checks->launch, .blocks = blocks, .threads = 1};
    play_start(&launch);
    return &launch;
}

bool twin_allows_store(const struct checks_parameter *checks, uint64_t address, bool is_loaded) {
    struct checked_pointer pointer = is_loaded ? play_look_up(checks, address) : *checks->slots;
    enum site site = is_loaded ? STORE_VIA : STORE_AT;
    bool is_made = play_bounds(checks, pointer, address, site);
    if (is_made && pointer.note && checks->launch)
        play_access((struct player){start(checks, 1), 0, 0},
                    (struct played_access){address, pointer.note, code_of(site, 0), true, 1});
    return is_made;
}

void twin_adds(const struct checks_parameter *checks, uint64_t address, uint32_t blocks) {
    struct played_launch *launch = start(checks, blocks);
    uint64_t note = checks->slots->note;
    for (struct player player = {launch, 0, 0}; note && player.block < blocks; player.block++) {
        play_access(player, (struct played_access){
                                address, note, code_of(ADD_READ, CODE_NEEDS_WRITTEN | CODE_QUIET),
                                false, 0});
        play_access(player, (struct played_access){address, note, code_of(ADD_WRITE, CODE_UPDATES),
                                                   true, 0});
    }
}
