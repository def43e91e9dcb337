/* However a dump is damaged, the result is a clear error or a well-formed report. */
#include "binary/elf_file.h"
#include "dump/dump_facts.h"
#include "unit.h"

static const char *const dumps[] = {"dumps/chained_scan.core", "dumps/crop_luminance.core",
                                    "dumps/scatter_tracks.core"};

/* A copy of the exact size, so that AddressSanitizer sees any read past its end. */
static uint8_t *copy_of(struct bytes bytes, size_t size) {
    return memcpy(allocate(size), bytes.data, size);
}

TEST(every_cut_is_refused) {
    for (size_t i = 0; i < COUNT_OF(dumps); i++) {
        AUTO_CONTENT dump = {0};
        map_data(dumps[i], &dump);
        for (int round = 0; round < 200; round++) {
            size_t size = round < 80 ? (size_t)round : random_below(dump.bytes.size);
            AUTO_FREE uint8_t *cut = copy_of(dump.bytes, size);
            AUTO_FACTS facts = {0};
            AUTO_ERROR *error = dump_collect((struct bytes){cut, size}, NULL, &facts);
            assert_true(error && starts_with(error->message, "a damaged"));
            assert_null(facts.first);
        }
    }
}

/* Most of a dump is the driver's own code, so the damage is aimed at the tables and the last cubin.
 */
static size_t random_place(const struct elf_file *elf) {
    enum {
        FIRST_TABLES = 3,
        LAST_CUBIN = 13
    };
    size_t index =
        random_below(2) ? LAST_CUBIN + random_below(6) : random_below(elf->section_count);
    struct bytes target =
        elf_section_at(elf, random_below(8) ? index : 1 + random_below(FIRST_TABLES)).content;
    if (!target.size || !random_below(4))
        target = elf->section_table;
    return (size_t)(target.data - elf->bytes.data) + random_below(target.size);
}

TEST(random_damage_is_survived) {
    int refused = 0;
    for (int round = 0; round < 3000; round++) {
        AUTO_CONTENT dump = {0};
        struct elf_file elf;
        map_data(dumps[round % COUNT_OF(dumps)], &dump);
        assert_null(elf_init(dump.bytes, &elf));
        AUTO_FREE uint8_t *damaged = copy_of(dump.bytes, dump.bytes.size);
        for (uint64_t changes = 1 + random_below(12); changes > 0; changes--)
            damaged[random_place(&elf)] = random_below(3) ? (uint8_t)random_below(256) : 0xff;
        AUTO_FACTS facts = {0};
        AUTO_ERROR *error = dump_collect((struct bytes){damaged, dump.bytes.size}, NULL, &facts);
        refused += error != NULL;
        if (!error)
            check_any_report(&facts);
    }
    assert_in_range(refused, 100, 2900);
}

int run_dump_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_cut_is_refused),
                                       cmocka_unit_test(random_damage_is_survived)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
