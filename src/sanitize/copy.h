/* Writing the checked copy of one function. Shared by the files that each write a part of it. */
#pragma once

#include "sanitize/origins.h"
#include "sanitize/sites.h"

#define CHECKS_PARAMETER "gpuwhy_checks"
#define QUESTION "gpuwhy_question"

/* What is known of a function with a body before any is written. */
struct function_plan {
    struct origins origins;
    bool is_reached; /* from a kernel that is to be checked */
    bool is_too_large;
    bool is_copied;
    ARRAY(const struct ptx_function *) callees;
    size_t visited_for; /* a function's number + 1 */
    bool is_declared;
    /* These two hold for the functions that it calls as well. */
    bool looks_up;
    bool has_untraced;
};

enum width {
    WIDTH_PREDICATE,
    WIDTH_16,
    WIDTH_32,
    WIDTH_64,
    WIDTHS
};

struct repeated_product {
    const struct ptx_statement *product;
    const char *factors[2];
};

struct copy {
    const struct function_plan *plans; /* by the functions' numbers */
    struct origins *origins;
    const struct ptx_statement *statements;
    struct sites *sites;
    struct text *out;
    struct text slow_paths; /* that go after the function's end */
    struct arena names;
    struct number_map products; /* from a register to its struct repeated_product */
    uint32_t temporaries[WIDTHS];
    uint32_t labels;
    uint32_t depth; /* of braces */
};

/* The names of two registers of 64 bits. */
struct bounds_in {
    const char *start;
    const char *size;
};

/* emit.c */

void emit(struct copy *copy, const char *format, ...) PRINTF_LIKE(2);
/* Writes `opcode` with a new register as its result, and gives that register. */
const char *emit_value(struct copy *copy, enum width width, const char *opcode, const char *format,
                       ...) PRINTF_LIKE(4);
const char *new_temporary(struct copy *copy, enum width width);
const char *new_label(struct copy *copy);
/* "@!%p1 " or "". */
const char *guard_prefix(struct copy *copy, const struct ptx_statement *statement);
/* WIDTHS for a register of another size. */
enum width width_of(const struct ptx_operand *operand);
/* A field of the function's added parameter. */
const char *emit_checks_field(struct copy *copy, size_t offset);
/* Declares the registers that were used. */
void emit_declarations(const struct copy *copy, struct text *out);

/* bounds.c */

struct bounds_in emit_bounds(struct copy *copy, const struct ptx_operand *operand);
/* The statement, with what keeps its results' shadow registers right. */
void emit_statement(struct copy *copy, const struct ptx_statement *statement);
/* Only the latter, for a load that is skipped. */
void emit_no_bounds(struct copy *copy, const struct ptx_operand *result);

/* For the parameters that old PTX passes in registers. */
void emit_first_bounds(struct copy *copy);

/* tests.c */

/* Bytes from `low` to `high`, counted from a register, a variable or a number. */
struct span {
    const char *base;
    bool base_is_narrow;
    const struct ptx_operand *pointer; /* whose bounds count */
    bool in_window;
    int64_t low;
    int64_t high;
    uint32_t alignment;
    int64_t aligned_at;
};

/* False where it is right whatever the kernel is given, or has no bounds to be held to. */
bool access_needs_test(struct origins *origins, const struct access *access);
/* `base` is the name that the access's register has here. */
struct span span_of(struct copy *copy, const struct access *access, const char *base);
const char *emit_true(struct copy *copy);
/* A predicate that holds if `so_far` does, and the span is within its bounds and aligned. */
const char *emit_span_test(struct copy *copy, const struct span *span, const char *so_far);
/* The statement, with a test and a report of its own for each access. */
void emit_tested(struct copy *copy, const struct ptx_statement *statement);

/* stretches.c: writes a run of statements that starts with an access, under one test for all its
 * accesses. Gives the statement after it. */
const struct ptx_statement *emit_stretch(struct copy *copy, const struct ptx_statement *first);

/* products.c */

/* A product or sum of floats with no rounding mode. */
bool may_be_fused(const struct ptx_statement *statement);
void products_init(struct copy *copy);
/* Writes what must come before a statement. True if that stands in for it. */
bool emit_as_product(struct copy *copy, const struct ptx_statement *statement);

/* calls.c */

/* The plan of the copy that a call goes to instead, or null. */
const struct function_plan *copied_callee(const struct function_plan *plans,
                                          const struct ptx_statement *call);
/* What a call passes in one of its callee's slots, or null. */
const struct ptx_operand *passed_pointer(const struct ptx_function *caller,
                                         const struct ptx_statement *call,
                                         struct pointer_slot slot);
void emit_call(struct copy *copy, const struct ptx_statement *call);

static inline struct pointer_slot slot_at(const struct origins *origins, size_t index) {
    return origins->list.items[origins->slots.items[index]].slot;
}
