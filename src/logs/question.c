/* An error that is asked about by itself. */
#include <string.h>

#include "base/pattern.h"
#include "knowledge/codes.h"
#include "logs/log_reader.h"

static struct fact *add_code(const struct code_row *code, struct facts *facts) {
    struct fact *fact = facts_add(facts, FACT_ERROR_REPORTED);
    fact_set_text(fact, F_API, code->api);
    fact_set_integer(fact, F_ERROR, code->number);
    fact_set_text(fact, F_NAME, code_name(code));
    return fact;
}

static int64_t number_written(const char *written) {
    return strtoll(written, NULL, strpbrk(written, "xX") ? 16 : 10);
}

static const struct code_row *code_of_number(const char *api, const char *written) {
    bool is_hex = strpbrk(written, "xX");
    int64_t number = number_written(written);
    const char *usual = is_hex && know_code(API_WINDOWS, number) ? API_WINDOWS
                        : number < 0                             ? API_OPENCL
                                                                 : API_CUDA;
    api = !api                               ? usual
          : strcasecmp(api, "cl") == 0       ? API_OPENCL
          : strcasecmp(api, "curesult") == 0 ? API_CUDA
          : strcasecmp(api, "bugcheck") == 0 ? API_WINDOWS
                                             : api;
    const struct code_row *code = know_code(api, number);
    return code || strcasecmp(api, API_CUDA) != 0 ? code : know_old_cuda_code(number);
}

static const struct code_row *code_of_words(const char *words) {
    static const char *const prefixes[] = {"", "CUDA_ERROR_", "cudaError", "CL_"};
    const struct code_row *code = NULL;
    for (size_t i = 0; !code && i < COUNT_OF(prefixes); i++) {
        AUTO_FREE char *name = format_text("%s%s", prefixes[i], words);
        code = know_code_named(name);
    }
    for (size_t i = 0; !code && *words && know_code_at(i); i++)
        code = strcasecmp(know_code_at(i)->text, words) == 0 ? know_code_at(i) : NULL;
    return code;
}

static bool read_code(const char *question, struct facts *facts) {
    static struct pattern numbered = {
        .source = "^(?:(?!error|code|status)([a-z]+?))?(?:[ _]*(?:error|code|status))*[ "
                  ":=#]*(?:(?<=xid)-)?\\(?(0x[0-9a-f]{1,8}|-?\\d{1,9})\\)?$"};
    SCOPED(text_list_deinit) text_list parts = {0};
    pattern_groups(&numbered, question, &parts);
    bool is_number = parts.count;
    if (is_number && parts.items[0] && strcasecmp(parts.items[0], "xid") == 0) {
        int64_t xid = strtoll(parts.items[1], NULL, 10);
        if (know_xid(xid).action != XID_UNLISTED)
            fact_set_integer(facts_add(facts, FACT_XID), F_XID, xid);
        return know_xid(xid).action != XID_UNLISTED;
    }
    const struct code_row *code =
        is_number ? code_of_number(parts.items[0], parts.items[1]) : code_of_words(question);
    struct fact *fact = code ? add_code(code, facts) : NULL;
    if (fact && is_number && !parts.items[0] && same_text(code->api, API_CUDA))
        fact_set_integer(fact, F_NUMBER_ASKED, number_written(parts.items[1]));
    return code;
}

static bool read_message(const char *question, struct facts *facts) {
    AUTO_FACTS found = {0};
    struct log_reader *reader = log_reader_create("the message", &found);
    log_reader_feed(reader, string_bytes(question));
    log_reader_finish(reader);
    bool says_something = facts_first(&found, FACT_SYMPTOM) || facts_first(&found, FACT_XID) ||
                          facts_first(&found, FACT_ERROR_REPORTED);
    if (says_something)
        facts_add_all(facts, &found);
    return says_something;
}

bool log_read_question(const char *question, struct facts *facts) {
    static struct pattern trimmed = {.source = "^[\\s\"'`]*(.*?)[\\s\"'`.,:;]*$"};
    AUTO_FREE char *bare = pattern_capture(&trimmed, question);
    if (!bare || !read_code(bare, facts))
        return strchr(question, ' ') && read_message(question, facts);
    facts_add(facts, FACT_QUESTION);
    return true;
}
