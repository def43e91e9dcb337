/* The shadow of global memory is a cache of pages, which a launch claims as it first touches them.
 * A tag has the page, the launch and a generation. A record counts only in its own generation, so
 * nothing is cleared between launches. */

// NOLINTBEGIN(performance-no-int-to-ptr)

enum {
    GENERATION_BITS = 10,
    GENERATIONS = 256, /* that a record tells apart */
    SCRUBBED_PARTS = GENERATIONS / 2,
    MOST_PROBES = 16,
    NEAR_LAUNCHES = 1 << 12 /* that may be in the queues at once */
};

#define NO_PAGE 0x7fffffffU
#define WAS_DISPLACED 0x80000000U
#define SAME_PAGE(a, b) (((a) ^ (b)) >> GENERATION_BITS == 0)

INLINE ulong tag_of(const struct thread *me, ulong address) {
    uint launch = me->launch << 1 | (me->launch & NUMBERED_BY_HOST ? 1 : 0);
    return address >> PAGE_SHIFT << 32 | launch << GENERATION_BITS;
}

INLINE global ulong *tags_of(struct shadow_area area) {
    return (global ulong *)(area.address + area.count * PAGE_SHADOW_BYTES);
}

INLINE global ulong *records_of(struct shadow_area area, uint slot) {
    return (global ulong *)(area.address + (ulong)slot * PAGE_SHADOW_BYTES);
}

/* The golden ratio spreads neighbouring pages evenly, and the second step has no common pattern. */
INLINE uint slot_for(ulong tag, uint probe, struct shadow_area area) {
    uint page = (uint)(tag >> 32);
    uint spread = page * 0x9e3779b9U + probe * ((page ^ page >> 7) * 0x85ebca6bU);
    return (uint)((ulong)spread * (uint)area.count >> 32);
}

/* Each claim clears a part, so no record lives to see its generation come again. */
INLINE void scrub(global ulong *records, uint generation) {
    uint part = PAGE_SHADOW_BYTES / sizeof(ulong2) / SCRUBBED_PARTS;
    global ulong2 *at = (global ulong2 *)records + generation % SCRUBBED_PARTS * part;
#pragma nounroll
    for (uint i = 0; generation >= SCRUBBED_PARTS && i < part; i++)
        at[i] = (ulong2){0, 0};
}

/* One lane tries first, as most want the same page. Gives the tag that the slot has then. */
INLINE ulong take_slot(struct shadow_area area, uint slot, ulong tag, ulong wanted, bool all_try) {
    uint next = ((uint)tag + 1) % (1 << GENERATION_BITS);
    ulong mine = wanted | (next ? next : GENERATIONS);
    ulong found = ~tag;
    if (all_try || leads(active_lanes()))
        found = __sync_val_compare_and_swap(tags_of(area) + slot, tag, mine);
    ulong now = *(volatile global ulong *)(tags_of(area) + slot);
    if (found == tag)
        scrub(records_of(area, slot), (uint)mine % (1 << GENERATION_BITS));
    return now;
}

/* Two launches that run at once must not take a slot back and forth, so the older gives way. */
INLINE bool is_of_newer_launch(uint tag, uint wanted) {
    uint ahead = ((tag >> GENERATION_BITS << GENERATION_BITS) - wanted) >> GENERATION_BITS;
    return tag && ahead && ahead % 2 == 0 && ahead < 2 * NEAR_LAUNCHES;
}

/* Gives the slot above the generation, or NO_PAGE. With WAS_DISPLACED, records may have been lost. */
COLD uint gpuwhy_claim(ulong address, uint count, ulong wanted) {
    struct shadow_area area = {address, count};
    uint displaced = 0;
#pragma nounroll
    for (uint probe = 0; count && probe < MOST_PROBES; probe++) {
        uint slot = slot_for(wanted, probe, area);
        ulong tag = load_near(tags_of(area) + slot);
        bool has_tried = false;
#pragma nounroll
        for (; !SAME_PAGE((uint)tag, (uint)wanted) && !is_of_newer_launch((uint)tag, (uint)wanted); has_tried = true)
            tag = take_slot(area, slot, tag, wanted, has_tried);
        if (SAME_PAGE(tag, wanted))
            return (slot * GENERATIONS + (uint)tag % GENERATIONS) | (has_tried ? displaced : 0);
        displaced |= SAME_PAGE((uint)tag, (uint)wanted) ? 0 : WAS_DISPLACED;
    }
    return NO_PAGE | displaced;
}

INLINE uint find_page(const struct thread *me, struct shadow_area area, ulong address) {
    ulong wanted = tag_of(me, address);
    uint slot = slot_for(wanted, 0, area);
    ulong tag = area.count ? load_near(tags_of(area) + slot) : 0;
    return SAME_PAGE(tag, wanted) ? slot * GENERATIONS + (uint)tag % GENERATIONS
                                  : gpuwhy_claim(area.address, (uint)area.count, wanted);
}

// NOLINTEND(performance-no-int-to-ptr)
