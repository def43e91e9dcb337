#include "dump/dump_facts.h"

#include "dump/reading.h"

static void add_devices(const struct core_dump *dump, struct facts *facts) {
    each_item (device, &dump->devices) {
        struct fact *fact = facts_add(facts, FACT_DEVICE);
        AUTO_FREE char *capability = format_text("%u.%u", device->major, device->minor);
        fact_set_integer(fact, F_ORDINAL, device - dump->devices.items);
        fact_set_text(fact, F_NAME, device->name);
        fact_set_text(fact, F_COMPUTE_CAPABILITY, capability);
    }
}

static void add_summary(const struct core_dump *dump, struct facts *facts) {
    struct fact *fact = facts_add(facts, FACT_CORE_DUMP);
    fact_set_integer(fact, F_COUNT, (int64_t)dump->grids.count);
    if (dump->driver_version[0]) {
        AUTO_FREE char *version =
            format_text("%u.%02u", dump->driver_version[0], dump->driver_version[1]);
        fact_set_text(fact, F_VERSION, version);
    }
    if (dump->time)
        fact_set_real(fact, F_TIME, dump->time);
}

static struct error *read_dump(struct bytes bytes, const char *path, struct facts *facts) {
    SCOPED(core_dump_deinit) struct core_dump dump = {0};
    TRY(core_dump_init(bytes, &dump));
    add_summary(&dump, facts);
    add_devices(&dump, facts);
    struct dump_reading reading = {&dump, device_code_create(&dump), path, facts};
    struct error *error = collect_exceptions(&reading);
    if (!error && !facts_first(facts, FACT_EXCEPTION))
        error = collect_threads(&reading);
    device_code_destroy(reading.code);
    return error;
}

struct error *dump_collect(struct bytes bytes, const char *path, struct facts *facts) {
    AUTO_FACTS found = {0};
    TRY(error_within("a damaged or unfinished GPU core dump", read_dump(bytes, path, &found)));
    facts_add_all(facts, &found);
    return NULL;
}
