/* Which buffer or variable the value in each register of a function was derived from.
 *
 * Most registers have one origin wherever they are written, whose bounds never change while the
 * function runs. The others carry their bounds in two shadow registers. Whether a parameter or a
 * loaded word is a pointer at all is only known when the kernel runs. */
#pragma once

#include "base/number_map.h"
#include "sanitize/accesses.h"
#include "sanitize/exchange.h"

/* How a result's bounds follow from those of the operands `a` and `b`. */
enum rule {
    RULE_NUMBER,
    RULE_PARAMETER,
    RULE_LOOK_UP, /* by its own value, in the table of buffers */
    RULE_COPY,
    RULE_CONVERT,     /* to another address space */
    RULE_WHOLE_WORDS, /* an atomic on a byte works on the word that holds it */
    RULE_SCALE,       /* only read_derivation() gives it */
    RULE_ADD,
    RULE_SUBTRACT,
    RULE_MASK, /* it may keep a pointer, or only its low bits */
    RULE_EITHER,
    RULE_SELECT
};

struct derivation {
    enum rule rule;
    const struct ptx_operand *a; /* null stands for a number */
    const struct ptx_operand *b;
    uint32_t origin; /* of RULE_PARAMETER */
};

/* An origin is named by its index. These come first. */
enum {
    ORIGIN_UNSET,
    ORIGIN_NUMBER,
    ORIGIN_VARYING,
    FIRST_FIXED_ORIGIN
};

/* A parameter, a variable, or a rule over two other origins. */
struct origin {
    enum rule rule; /* RULE_COPY for a variable */
    const struct ptx_variable *variable;
    struct pointer_slot slot;
    uint32_t slot_number; /* from 1, once its bounds are needed */
    const struct ptx_mnemonic *conversion;
    uint32_t a;
    uint32_t b;
    uint32_t depth;
    bool is_distance; /* between two parameters */
};

struct origins {
    const struct ptx_function *function;
    ARRAY(struct origin) list;
    struct number_map known;
    uint32_t *of_register;
    uint32_t *shadow_of_register; /* from 1; or 0 if it needs none */
    uint32_t shadow_count;
    bool *is_address; /* of each register that has a shadow */
    uint32_t address_count;
    ARRAY(uint32_t) slots; /* the parameters whose bounds the caller must pass */
    uint32_t parameter_bytes;
    bool looks_up;
};

/* False if its registers' origins do not settle in a time that follows its size. */
bool origins_init(struct origins *origins, const struct ptx_function *function, size_t most_slots);
void origins_deinit(struct origins *origins);
/* Asks for the bounds of an operand. After the last of these, call origins_settle(). */
void origins_need(struct origins *origins, const struct ptx_operand *operand, bool is_address);
bool origins_settle(struct origins *origins);

/* Takes null. */
uint32_t origin_of(struct origins *origins, const struct ptx_operand *operand);
/* The variable that an origin is, in whatever address space; or null. */
const struct ptx_variable *origin_variable(const struct origins *origins, uint32_t origin);
/* The memory that an access reaches, or SPACE_GENERIC if only its address will tell. */
enum ptx_space space_reached(struct origins *origins, const struct access *access);
/* For result `which` of an instruction. A sum with a plain number comes back as a copy. */
struct derivation derivation_of(struct origins *origins, const struct ptx_statement *statement,
                                uint32_t which);

/* derivations.c: the same from the instruction alone, with a parameter's address in `a`. */
struct derivation read_derivation(const struct ptx_statement *statement,
                                  const struct ptx_operand *result);
