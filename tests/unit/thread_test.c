/* The GPU's side of the checks of threads, against a model that remembers every access. */
#include "../fake/players.h"
#include "unit.h"

enum {
    PAGES = 8,
    BUFFER = 1 << 30,
    MOST_STEPS = 12,
    WORD = 2 << CODE_SIZE_SHIFT
};

static struct {
    struct tally tally;
    struct violation_page page;
    struct launch_tables tables;
    _Alignas(256) char pages[PAGES * (PAGE_SHADOW_BYTES + sizeof(uint64_t))];
    _Alignas(256) char units[MULTIPROCESSOR_BYTES];
} gpu;

static struct played_launch launch;

/* The shadow keeps all that earlier launches left in it. */
static void start(uint32_t blocks, uint32_t threads, uint32_t flags, uint32_t traits) {
    static uint32_t count;
    struct shadow_area pages = {(uintptr_t)gpu.pages, PAGES};
    struct shadow_area units = {(uintptr_t)gpu.units, 1};
    gpu.tally = (struct tally){PACKED_AREA(pages), PACKED_AREA(units), (uintptr_t)&gpu.tables,
                               .page = (uintptr_t)&gpu.page};
    launch = (struct played_launch){(uintptr_t)&gpu.tally,
                                    (uint64_t)(flags | NUMBERS_ITSELF) << 32 | count++ % 4,
                                    traits | USES_BLOCK_STATE,
                                    blocks,
                                    threads,
                                    .has_own_shadow = !traits && random_below(2)};
    play_start(&launch);
}

static struct player who(uint32_t block, uint32_t thread) {
    return (struct player){&launch, block, thread};
}

/* Gives a bit for each kind that was reported. */
static uint32_t finish(uint32_t live_threads) {
    uint32_t found = 0;
    for (uint32_t i = 0; i < launch.blocks * live_threads; i++)
        play_end(who(i / live_threads, i % live_threads));
    for (size_t i = 0; gpu.tally.keys[i]; i++)
        found |= 1U << TROUBLE_IN_KEY(gpu.tally.keys[i]);
    return found;
}

static void write_word(struct player player, uint64_t address, uint32_t kind, uint32_t value) {
    play_access(player, (struct played_access){address, address < BUFFER ? 0 : NOTE_KNOWN,
                                               WORD | kind, true, value});
}

static void read_word(struct player player, uint64_t address) {
    play_access(player, (struct played_access){address, address < BUFFER ? 0 : NOTE_KNOWN,
                                               WORD | CODE_NEEDS_WRITTEN, false, 0});
}

struct step {
    struct player player;
    uint32_t barriers;
    uint64_t address;
    uint32_t bytes;
    bool writes;
};

static bool race(const struct step *a, const struct step *b) {
    bool same_block = a->player.block == b->player.block;
    return (a->writes || b->writes) && a->address < b->address + b->bytes &&
           b->address < a->address + a->bytes &&
           (same_block ? a->player.thread != b->player.thread && a->barriers == b->barriers
                       : a->address >= BUFFER);
}

/* Gives whether the model has a race. */
static bool play_random_steps(bool has_any_size) {
    struct step steps[MOST_STEPS];
    uint32_t barriers[MOST_PLAYED_BLOCKS] = {0};
    uint64_t base =
        random_below(2) ? PLAYED_SHARED_START : BUFFER + (random_below(40) << PAGE_SHIFT);
    bool has_race = false;
    for (size_t i = 0, count = 1 + random_below(MOST_STEPS); i < count; i++) {
        struct player player =
            who((uint32_t)random_below(launch.blocks), (uint32_t)random_below(3) * 17);
        if (!random_below(3)) {
            play_barrier(&launch, player.block, launch.threads, launch.threads);
            barriers[player.block]++;
        }
        uint32_t size = has_any_size ? (uint32_t)random_below(5) : 2;
        steps[i] = (struct step){player, barriers[player.block], base + (random_below(5) << size),
                                 1U << size, !random_below(3)};
        play_access(player, (struct played_access){steps[i].address, base < BUFFER ? 0 : NOTE_KNOWN,
                                                   size << CODE_SIZE_SHIFT | CODE_UPDATES,
                                                   steps[i].writes, 0});
        for (size_t k = 0; k < i; k++)
            has_race |= race(&steps[k], &steps[i]);
    }
    return has_race;
}

/* There are enough launches for every slot's generations to come round several times. */
TEST(every_report_is_a_race_and_one_block_of_words_misses_none) {
    size_t counts[2] = {0};
    for (int round = 0; round < 12000; round++) {
        bool is_plain = round % 2;
        start(is_plain ? 1 : 3, 40, CHECKS_RACES, 0);
        bool has_race = play_random_steps(!is_plain);
        uint32_t found = finish(launch.threads);
        if (is_plain || found)
            assert_int_equal(found, has_race << TROUBLE_RACE);
        counts[found != 0]++;
    }
    assert_true(counts[0] > 2000 && counts[1] > 2000);
}

TEST(a_fence_must_be_wide_enough_and_its_reader_must_acquire) {
    for (uint32_t form = 0; form < 12; form++) {
        uint32_t fence = form % 3; /* none, the block's, the GPU's */
        uint32_t block = form / 3 % 2;
        bool acquires = form / 6;
        start(2, 64, CHECKS_RACES, 0);
        write_word(who(0, 0), BUFFER, KIND_PLAIN, 1);
        if (fence)
            play_release(who(0, 0), fence == 2);
        play_signal(who(0, 0));
        if (acquires)
            play_acquire(who(block, 40));
        read_word(who(block, 40), BUFFER);
        assert_int_equal(finish(64), acquires && fence > block ? 0 : 1 << TROUBLE_RACE);
    }
}

TEST(a_fence_releases_what_its_block_did_before_a_barrier_and_no_more) {
    for (uint32_t is_late = 0; is_late < 2; is_late++) {
        start(2, 64, CHECKS_RACES, 0);
        write_word(who(0, 50), BUFFER, KIND_PLAIN, 1);
        play_barrier(&launch, 0, 64, 64);
        write_word(who(0, 50), BUFFER + 4, KIND_PLAIN, 1);
        play_release(who(0, 0), true);
        play_signal(who(0, 0));
        play_acquire(who(1, 0));
        play_barrier(&launch, 1, 64, 64);
        read_word(who(1, 63), BUFFER + 4 * is_late);
        assert_int_equal(finish(64), is_late << TROUBLE_RACE);
    }
}

TEST(a_flag_speaks_for_other_threads_only_after_a_barrier) {
    for (uint32_t waits = 0; waits < 2; waits++) {
        start(2, 64, CHECKS_RACES, 0);
        write_word(who(0, 50), BUFFER, KIND_PLAIN, 1);
        play_release(who(0, 50), true);
        if (waits)
            play_barrier(&launch, 0, 64, 64);
        play_signal(who(0, 0));
        play_acquire(who(1, 0));
        read_word(who(1, 0), BUFFER);
        assert_int_equal(finish(64), !waits << TROUBLE_RACE);
    }
}

TEST(an_older_launch_gives_way_to_a_newer_and_says_so) {
    start(1, 2, CHECKS_RACES, 0);
    for (uint32_t thread = 0; thread < 2; thread++)
        launch.all[0][thread].fixed[2] = NUMBERED_BY_HOST | (2 - thread);
    write_word(who(0, 0), BUFFER, KIND_PLAIN, 1);
    write_word(who(0, 1), BUFFER, KIND_PLAIN, 2);
    assert_int_equal(finish(2), 1 << GAP_OVERLAP);
}

TEST(two_writes_are_judged_by_their_kinds_and_values) {
    static const uint32_t rows[][5] = {
        /* the kinds, the second's block and value, and what is found */
        {KIND_PLAIN, KIND_PLAIN, 1, 7, 1 << TROUBLE_SAME_VALUE},
        {KIND_PLAIN, KIND_PLAIN, 1, 8, 1 << TROUBLE_RACE},
        {KIND_ATOMIC_GPU, KIND_ATOMIC_GPU, 1, 8, 0},
        {KIND_ATOMIC_BLOCK, KIND_ATOMIC_GPU, 0, 8, 0},
        {KIND_ATOMIC_BLOCK, KIND_ATOMIC_GPU, 1, 8, 1 << TROUBLE_NARROW_ATOMIC},
        {KIND_ATOMIC_GPU, KIND_PLAIN, 0, 8, 1 << TROUBLE_RACE}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        start(2, 2, CHECKS_RACES, 0);
        write_word(who(0, 0), BUFFER, rows[i][0], 7);
        write_word(who(rows[i][2], 1), BUFFER, rows[i][1], rows[i][3]);
        assert_int_equal(finish(2), rows[i][4]);
    }
}

TEST(a_copy_is_over_once_its_thread_has_waited_before_a_barrier) {
    for (uint32_t form = 0; form < 3; form++) {
        start(1, 64, CHECKS_RACES | CHECKS_INIT, USES_ASYNC_COPIES);
        write_word(who(0, 0), PLAYED_SHARED_START, KIND_ASYNC, 0);
        play_copies(who(0, 0), true, form ? 1 : 0);
        play_barrier(&launch, 0, 64, 64);
        if (form == 2)
            play_copies(who(0, 0), false, 0);
        read_word(who(0, 40), PLAYED_SHARED_START);
        assert_int_equal(finish(64), form ? 1 << TROUBLE_UNFINISHED_COPY : 0);
    }
}

TEST(each_block_starts_with_unwritten_shared_memory) {
    for (uint32_t round = 0; round < 400; round++) {
        start(1, 2, CHECKS_INIT, 0);
        if (round % 2)
            write_word(who(0, 0), PLAYED_SHARED_START + 1020, KIND_PLAIN, 0);
        read_word(who(0, 0), PLAYED_SHARED_START + 1020);
        assert_int_equal(finish(2), round % 2 ? 0 : 1 << TROUBLE_UNWRITTEN);
    }
}

TEST(a_barrier_misses_threads_that_are_elsewhere_or_ended_with_no_excuse) {
    start(1, 40, CHECKS_SYNC, 0);
    play_barrier(&launch, 0, 40, 20);
    assert_int_equal(finish(40), 1 << TROUBLE_BARRIERS_DIFFER);
    for (uint32_t excused = 0; excused < 2; excused++) {
        start(1, 40, CHECKS_SYNC, 0);
        play_barrier(&launch, 0, 40, 40);
        launch.all[0][39].clock[3] |= excused ? EXCUSED_FROM_BARRIERS : 0;
        play_end(who(0, 39));
        play_barrier(&launch, 0, 39, 39);
        assert_int_equal(finish(39), !excused << TROUBLE_BARRIER_SKIPPED);
    }
}

TEST(more_pages_than_the_shadow_holds_are_sampled_and_said_to_be) {
    start(1, 2, CHECKS_RACES, 0);
    for (uint64_t page = 0; page <= PAGES; page++)
        write_word(who(0, page % 2), BUFFER + (page << PAGE_SHIFT), KIND_PLAIN, (uint32_t)page);
    assert_int_equal(finish(2), 1 << GAP_PAGES);
}

int run_thread_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_report_is_a_race_and_one_block_of_words_misses_none),
        cmocka_unit_test(a_fence_must_be_wide_enough_and_its_reader_must_acquire),
        cmocka_unit_test(a_fence_releases_what_its_block_did_before_a_barrier_and_no_more),
        cmocka_unit_test(a_flag_speaks_for_other_threads_only_after_a_barrier),
        cmocka_unit_test(an_older_launch_gives_way_to_a_newer_and_says_so),
        cmocka_unit_test(two_writes_are_judged_by_their_kinds_and_values),
        cmocka_unit_test(a_copy_is_over_once_its_thread_has_waited_before_a_barrier),
        cmocka_unit_test(each_block_starts_with_unwritten_shared_memory),
        cmocka_unit_test(a_barrier_misses_threads_that_are_elsewhere_or_ended_with_no_excuse),
        cmocka_unit_test(more_pages_than_the_shadow_holds_are_sampled_and_said_to_be)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
