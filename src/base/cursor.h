/* The one bounds-checked reader of binary input. Numbers are little-endian. A read past the end
 * gives zero and sets `overrun`, so a parser checks once after a run of reads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *data;
    size_t size;
};

struct cursor {
    struct bytes bytes;
    size_t offset;
    bool overrun;
};

/* False, with `part` empty, unless the range lies inside `whole`. */
static inline bool bytes_slice(struct bytes whole, uint64_t offset, uint64_t size,
                               struct bytes *part) {
    bool inside = whole.data && offset <= whole.size && size <= whole.size - offset;
    *part = inside ? (struct bytes){whole.data + offset, size} : (struct bytes){0};
    return inside;
}

static inline struct bytes string_bytes(const char *string) {
    return (struct bytes){(const uint8_t *)string, strlen(string)};
}

static inline bool bytes_start_with(struct bytes bytes, const char *magic) {
    return bytes.size >= strlen(magic) && memcmp(bytes.data, magic, strlen(magic)) == 0;
}

/* Whether it is one byte, repeated. */
static inline bool bytes_are_alike(struct bytes bytes) {
    return bytes.size && memcmp(bytes.data, bytes.data + 1, bytes.size - 1) == 0;
}

/* The string at `offset`, or null unless it ends inside `bytes`. */
static inline const char *bytes_string(struct bytes bytes, uint64_t offset) {
    if (offset >= bytes.size || !memchr(bytes.data + offset, 0, bytes.size - offset))
        return NULL;
    return (const char *)bytes.data + offset;
}

static inline struct cursor cursor_at(struct bytes bytes, uint64_t offset) {
    return (struct cursor){.bytes = bytes, .offset = offset};
}

static inline void cursor_skip(struct cursor *cursor, size_t size) {
    cursor->offset += size;
}

static inline uint64_t cursor_number(struct cursor *cursor, size_t size) {
    struct bytes field;
    uint64_t value = 0;
    if (bytes_slice(cursor->bytes, cursor->offset, size, &field))
        memcpy(&value, field.data, size);
    else
        cursor->overrun = true;
    cursor_skip(cursor, size);
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor) {
    return (uint8_t)cursor_number(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor) {
    return (uint16_t)cursor_number(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor) {
    return (uint32_t)cursor_number(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor) {
    return cursor_number(cursor, 8);
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "CUDA hosts are little-endian");
