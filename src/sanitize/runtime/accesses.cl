/* What a kernel calls for a read or a write: the map of written bytes, and then the records. */

// NOLINTBEGIN(performance-no-int-to-ptr)

#define ACCESS_PARAMETERS THREAD_PARAMETERS, ulong address, ulong note, uint code

/* One access on its way through the checks. */
struct check {
    struct thread me;
    ulong address;
    ulong note;
    uint code;
    uint conflict;
    ulong writer; /* the address of the first word's record */
    uint stride;  /* in bytes, to a reader's */
    ulong mine;
    uint suspects;
};

INLINE uint bytes_in_word(const struct check *check) {
    return size_in(check->code) < 4 ? ((1U << size_in(check->code)) - 1) << check->address % 4 : 15;
}

INLINE void mark_written(ulong map, uint bytes) {
    if (bytes == 15)
        *(uchar *)map = 0xff;
    else
        set_bits(map & ~3UL, bytes * 0x11 << map % 4 * 8);
}

/* A load may take in padding, so it is enough that some of it was written, unless the kernel
 * computes with all of it. */
INLINE void check_map(struct check *check, struct suspicion *it) {
    uint code = check->code;
    bool has_copies = check->conflict & IN_SHARED && check->me.traits & USES_ASYNC_COPIES;
    uint missing = 0;
#pragma nounroll
    for (uint word = words_in(code); word--;) {
        ulong map = MAP_ADDRESS(check->note, check->address) + word;
        uint bytes = bytes_in_word(check);
        if ((code & CODE_NEEDS_WRITTEN || has_copies) && !(*(uchar *)map & bytes)) {
            ulong old = has_copies ? load_in_block(check->writer + word * sizeof(ulong)) : 0;
            if (KIND(old) == KIND_ASYNC) {
                it->old[SUSPECT_COPY] = old;
                check->suspects |= 1 << SUSPECT_COPY;
                bytes = 15;
            } else {
                missing += !(*(volatile uchar *)map & bytes);
            }
        }
        if (check->conflict & BY_WRITE && has_copies && code % 8 == KIND_ASYNC && check->me.flags & CHECKS_RACES)
            *(uchar *)map = 0;
        else if (check->conflict & BY_WRITE)
            mark_written(map, bytes);
    }
    if (missing >= (code & CODE_NEEDS_EVERY_WORD ? 1 : words_in(code)) && code & CODE_NEEDS_WRITTEN &&
        check->me.flags & CHECKS_INIT)
        check->suspects |= 1 << SUSPECT_UNWRITTEN;
}

INLINE void suspect_if_near(struct check *check, struct suspicion *it, uint which, ulong old) {
    if (may_conflict(&check->me, old, check->mine, check->conflict & IN_SHARED)) {
        it->old[which] = old;
        check->suspects |= 1 << which;
    }
}

/* `rest` is what stands in the record above its site. */
INLINE void check_records(struct check *check, struct suspicion *it, uint rest) {
    const struct thread *me = &check->me;
    bool shared = check->conflict & IN_SHARED;
    uint kind = check->code % 8 ? check->code % 8 : me->flags & LOCK_BITS;
    uint site = (check->code >> CODE_SITE_SHIFT) % (1 << SITE_BITS);
    ulong mine = check->mine =
        (ulong)(kind | bytes_in_word(check) << RECORD_BYTES | site << RECORD_SITE | rest << RECORD_VALUE) << 32 |
        (shared ? thread_number(me) << SHARED_TIME_BITS : me->who) | least(me->time, time_mask_in(me, shared));
#pragma nounroll
    for (uint word = words_in(check->code); word--;) {
        ulong writer = check->writer + word * sizeof(ulong);
        struct found found = !(check->conflict & BY_WRITE) ? record_read(me, writer, check->stride, mine, shared)
                             : shared ? record_shared_write(me, writer, check->stride, mine)
                                      : record_global_write(me, writer, check->stride, mine, !(check->note & NOTE_UNREAD));
        suspect_if_near(check, it, 0, found.writer);
        if (!is_current(found.readers[0], mine, shared))
            continue;
        suspect_if_near(check, it, 1, found.readers[0]);
        suspect_if_near(check, it, 2, found.readers[1]);
    }
}

INLINE void conclude(const struct check *check, struct suspicion *it) {
    if (!check->suspects)
        return;
    it->me = check->me;
    it->address = check->address;
    it->note = check->note;
    it->mine = check->mine;
    it->code = check->code;
    it->conflict = check->conflict;
    it->suspects = check->suspects;
    gpuwhy_suspect(it);
}

INLINE void check_global(struct check check, uint value) {
    struct suspicion it;
    const struct thread *me = &check.me;
    if (check.note & NOTE_MAPPED)
        check_map(&check, &it);
    if (!check.note && check.conflict & BY_WRITE && me->flags & CHECKS_INIT && !me->tally->has_lost_writes)
        me->tally->has_lost_writes = true;
    if (!(check.note & NOTE_QUIET || check.code & CODE_QUIET) && me->flags & CHECKS_RACES) {
        ulong packed = load_near(&me->tally->pages);
        struct shadow_area area = AREA_IN(packed);
        uint page = find_page(me, area, check.address);
        check.suspects |= page / WAS_DISPLACED << SUSPECT_DISPLACED;
        page %= WAS_DISPLACED;
        check.suspects |= (page == NO_PAGE) << SUSPECT_NO_PAGE | (me->time >= me->time_mask) << SUSPECT_TIME;
        check.writer = (ulong)(records_of(area, page / GENERATIONS) + (uint)check.address / 4 % PAGE_WORDS);
        check.stride = PAGE_WORDS * sizeof(ulong);
        if (page != NO_PAGE)
            check_records(&check, &it, value | page % GENERATIONS << (RECORD_GENERATION - RECORD_VALUE));
    }
    conclude(&check, &it);
}

INLINE void check_shared(struct check check, uint value) {
    struct suspicion it;
    const struct thread *me = &check.me;
    if (!(me->traits & USES_BLOCK_STATE))
        return;
    /* These do not change, so they come in two loads. */
    local const struct block_state *block = (local const struct block_state *)BLOCK(me);
    uint word = ((uint)check.address - block->first) / 4;
    if (word + words_in(check.code) > block->words)
        return;
    check.stride = block->words * sizeof(ulong);
    check.writer = block->records + word * sizeof(ulong);
    check.note = block->note;
    check_map(&check, &it);
    if (check.conflict & BY_WRITE && check.code % 8 == KIND_ASYNC)
        value = read_copies(me, thread_number(me)).committed;
    if (!(check.code & CODE_QUIET) && me->flags & CHECKS_RACES)
        check_records(&check, &it, value);
    conclude(&check, &it);
}

/* A remainder, so that near numbers never look the same. */
INLINE uint digest_of(uint value, uint code) {
    return code & CODE_UPDATES ? ANY_VALUE : value % ANY_VALUE;
}

void gpuwhy_read_global(ACCESS_PARAMETERS) {
    check_global((struct check){THREAD, address, note, code, 0}, 0);
}

void gpuwhy_write_global(ACCESS_PARAMETERS, uint value) {
    check_global((struct check){THREAD, address, note, code, BY_WRITE}, digest_of(value, code));
}

void gpuwhy_read_shared(THREAD_PARAMETERS, uint address, uint code) {
    check_shared((struct check){THREAD, address, 0, code, IN_SHARED}, 0);
}

void gpuwhy_write_shared(THREAD_PARAMETERS, uint address, uint code, uint value) {
    check_shared((struct check){THREAD, address, 0, code, IN_SHARED | BY_WRITE}, digest_of(value, code));
}

// NOLINTEND(performance-no-int-to-ptr)
