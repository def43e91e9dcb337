/* Keeps the functions, variables and names of inlined functions that a kernel's text leads to. */
#include <ctype.h>
#include <jansson.h>

#include "base/number_map.h"
#include "binary/ptx_tokens.h"
#include "capsule/separate.h"
#include "ptx/module.h"

struct piece {
    struct text text;
    char *name; /* that it declares; null for one that always stays */
    bool is_function;
    bool is_kept;
    size_t same_name; /* an earlier piece + 1, or 0 */
};

struct separation {
    ARRAY(struct piece) pieces;
    json_t *latest; /* for each name, its last piece + 1 */
    ARRAY(size_t) pending;
    struct number_map files;
};

static void separation_deinit(struct separation *separation) {
    each_item (piece, &separation->pieces) {
        text_deinit(&piece->text);
        free(piece->name);
    }
    free(separation->pieces.items);
    free(separation->pending.items);
    json_decref(separation->latest);
    number_map_deinit(&separation->files);
}

static char *copy_token(struct bytes token) {
    return format_text("%.*s", (int)token.size, token.data);
}

static struct piece *add_piece(struct separation *separation, char *name, struct bytes text) {
    struct piece *piece = array_push(&separation->pieces);
    text_append(&piece->text, text.size ? (const char *)text.data : "", text.size);
    piece->name = name;
    piece->is_kept = !name;
    if (name) {
        piece->same_name = (size_t)json_integer_value(json_object_get(separation->latest, name));
        json_object_set_new_nocheck(separation->latest, name,
                                    json_integer((json_int_t)separation->pieces.count));
    }
    return piece;
}

/* Each label in the section starts the name of a function that was inlined somewhere. */
static void add_strings(struct separation *separation, struct bytes section) {
    struct ptx_lexer lexer = ptx_lexer_of(section);
    const uint8_t *start = section.data;
    char *name = NULL;
    for (struct bytes token; (token = ptx_next_token(&lexer)).size;) {
        if (*token.data != '$' && !token_is(token, "}"))
            continue;
        add_piece(separation, name, (struct bytes){start, (size_t)(token.data - start)});
        start = token.data;
        name = *token.data == '$' ? copy_token(token) : NULL;
    }
    add_piece(separation, name,
              (struct bytes){start, (size_t)(section.data + section.size - start)});
}

static void add_directive(struct separation *separation, struct bytes text) {
    struct ptx_lexer lexer = ptx_lexer_of(text);
    struct bytes token = ptx_next_token(&lexer);
    struct bytes first = token;
    AUTO_FREE char *target = token_is(first, ".target") ? copy_token(text) : NULL;
    char *debug = target ? strstr(target, ", debug") : NULL;
    /* A debugger's tables name every function, and the lines stay without them. */
    if (debug) {
        memmove(debug, debug + strlen(", debug"), strlen(debug) - strlen(", debug") + 1);
        text = string_bytes(target);
    }
    if (token_is(first, ".section")) {
        if (token_is(ptx_next_token(&lexer), ".debug_str"))
            add_strings(separation, text);
        return;
    }
    while (token.size && (!ptx_is_word(token) || *token.data == '.' || isdigit(*token.data)))
        token = ptx_next_token(&lexer);
    add_piece(separation,
              token.size && !target && !token_is(first, ".file") ? copy_token(token) : NULL, text);
}

/* Gives the place of the last piece of that name, from 1; or 0. */
static size_t want(struct separation *separation, const char *name) {
    size_t last = separation->pieces.items
                      ? (size_t)json_integer_value(json_object_get(separation->latest, name))
                      : 0;
    for (size_t place = last; place && !separation->pieces.items[place - 1].is_kept;
         place = separation->pieces.items[place - 1].same_name) {
        separation->pieces.items[place - 1].is_kept = true;
        *array_push(&separation->pending) = place - 1;
    }
    return last;
}

static void read_piece(struct separation *separation, const struct piece *piece,
                       struct kernel_code *code) {
    struct ptx_lexer lexer = ptx_lexer_of(text_bytes(&piece->text));
    bool names_function = false;
    bool holds_data = false;
    struct bytes previous = {0};
    for (struct bytes token; (token = ptx_next_token(&lexer)).size; previous = token) {
        AUTO_FREE char *word = ptx_is_word(token) && *token.data != '%' ? copy_token(token) : NULL;
        if (!word)
            continue;
        size_t named = want(separation, word);
        names_function |= named && separation->pieces.items[named - 1].is_function;
        holds_data |= same_text(word, ".global") || same_text(word, ".const");
        code->has_atomics |= starts_with(word, "atom.") || starts_with(word, "red.");
        if (token_is(previous, ".loc") || token_is(previous, "inlined_at"))
            *number_map_at(&separation->files, strtoull(word, NULL, 10)) = 1;
    }
    *array_push(&code->needed) = copy_text(piece->name);
    /* One that starts with the address of a function has to keep the address that it gets. */
    if (!piece->is_function && holds_data && !names_function && *piece->name != '$' &&
        !starts_with(piece->name, "__unnamed_"))
        text_add(&code->variables, "%s\n", piece->name);
}

bool separate_ptx(struct bytes ptx, const char *symbol, struct kernel_code *code) {
    AUTO_MODULE module;
    AUTO_ERROR *error = ptx_parse(ptx, &module);
    SCOPED(separation_deinit) struct separation separation = {.latest = must(json_object())};
    for (size_t i = 0; !error && i < module.items.count; i++) {
        const struct ptx_function *function = module.items.items[i].function;
        if (!function) {
            add_directive(&separation, module.items.items[i].text);
            continue;
        }
        struct piece *piece = add_piece(&separation, copy_text(function->name), (struct bytes){0});
        piece->is_function = true;
        ptx_print_head(function, &piece->text);
        ptx_print_body(function, &piece->text);
    }
    if (!want(&separation, symbol))
        return false;
    while (separation.pending.count)
        read_piece(&separation,
                   &separation.pieces.items[separation.pending.items[--separation.pending.count]],
                   code);
    each_item (piece, &separation.pieces) {
        const char *text = text_view(&piece->text);
        if (piece->is_kept &&
            (!starts_with(text, ".file") ||
             number_map_get(&separation.files, strtoull(text + strlen(".file"), NULL, 10))))
            text_add(&code->ptx, "%s\n", text);
    }
    return true;
}
