#include "job/capture_talk.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/pattern.h"
#include "base/version.h"
#include "binary/gpu_image.h"
#include "capsule/separate.h"
#include "job/process.h"
#include "knowledge/codes.h"

static void describe(struct fact *fact, const struct capture_launch *launch) {
    AUTO_FREE char *device = RING_STRING(launch->device);
    fact_set_text(fact, F_VERSION, GPUWHY_VERSION);
    fact_set_real(fact, F_TIME, os_wall_time());
    fact_set_text(fact, F_API, launch->is_opencl ? API_OPENCL : API_CUDA);
    fact_set_integer(fact, F_LAUNCH, (int64_t)launch->number);
    fact_set_text(fact, F_NAME, device);
    fact_set_triple(fact, launch->is_opencl ? F_GLOBAL_SIZE : F_GRID_SIZE, launch->grid);
    if (launch->gpu)
        fact_set_text(fact, F_COMPUTE_CAPABILITY, label_tenths(launch->gpu).text);
    if (launch->is_cpu)
        fact_set_flag(fact, F_CPU, true);
    if (launch->rank >= 0)
        fact_set_integer(fact, F_RANK, launch->rank);
    if (launch->block[0] || !launch->is_opencl)
        fact_set_triple(fact, F_BLOCK_SIZE, launch->block);
    if (launch->cluster[0])
        fact_set_triple(fact, F_CLUSTER_SIZE, launch->cluster);
    if (launch->is_cooperative)
        fact_set_flag(fact, F_COOPERATIVE, true);
    if (launch->is_opencl) {
        fact_set_integer(fact, F_DIMENSIONS, launch->dimensions);
        fact_set_triple(fact, F_GLOBAL_OFFSET, launch->offset);
    } else {
        fact_set_integer(fact, F_SHARED_BYTES, launch->shared_bytes);
    }
}

struct error *talk_begin(struct talk *talk, struct bytes text) {
    struct capture_launch launch;
    AUTO_CLOSE int memory = descriptor_receive(talk->socket);
    struct stat status;
    void *halves = memory < 0 || fstat(memory, &status) || status.st_size != 2L * CAPTURE_HALF
                       ? MAP_FAILED
                       : mmap(NULL, 2UL * CAPTURE_HALF, PROT_READ, MAP_SHARED, memory, 0);
    if (halves == MAP_FAILED || text.size != sizeof launch || talk->halves)
        return error_create("the job could not share its memory");
    talk->halves = halves;
    memcpy(&launch, text.data, sizeof launch);
    talk->gpu = launch.gpu;
    describe(talk->capsule, &launch);
    descriptor_transfer(talk->socket,
                        &(uint64_t){(uint64_t)(talk->capturing->options->stall_after * 1e9)},
                        sizeof(uint64_t), true);
    return capsule_writer_create(talk->capturing->options->capture.path, &talk->writer);
}

static struct fact *add_part(struct talk *talk, const char *kind, uint64_t bytes) {
    struct fact *part = facts_add(&talk->facts, FACT_PART);
    fact_set_text(part, F_PART, kind);
    fact_set_integer(part, F_BYTES, (int64_t)bytes);
    fact_set_integer(part, F_OFFSET, (int64_t)capsule_writer_offset(talk->writer));
    return part;
}

struct error *talk_write_code(struct talk *talk, const char *kind, struct bytes code,
                              bool is_whole) {
    struct fact *part = code.size ? add_part(talk, kind, code.size) : NULL;
    if (part && is_whole)
        fact_set_flag(part, F_WHOLE, true);
    return capsule_write(talk->writer, code);
}

struct error *talk_separate(struct talk *talk) {
    SCOPED(kernel_code_deinit) struct kernel_code code = {0};
    const char *symbol = fact_text(talk->capsule, F_SYMBOL);
    struct bytes binary = text_bytes(&talk->code[TALK_BINARY]);
    struct bytes module =
        ptx_target(binary, &(struct target){0}) ? binary : text_bytes(&talk->code[TALK_MODULE]);
    if (!symbol)
        return error_create("the driver does not give the kernel's name");
    if (module.size)
        TRY(separate_kernel(module, symbol, talk->gpu, &code));
    else
        TRY(talk_write_code(talk, PART_BINARY, binary, true));
    TRY(talk_write_code(talk, PART_MACHINE_CODE, text_bytes(&code.cubin), code.cubin_is_whole));
    if (code.cubin_has_all_data)
        fact_set_flag(talk->facts.last, F_ALL_DATA, true);
    TRY(talk_write_code(talk, PART_PTX, text_bytes(&code.ptx), code.ptx_is_whole));
    if (talk->code[TALK_SOURCE].length && !talk->less_source)
        talk->less_source =
            separate_source(text_view(&talk->code[TALK_SOURCE]), symbol, &talk->source_has_others);
    const char *source =
        talk->less_source ? talk->less_source : text_view(&talk->code[TALK_SOURCE]);
    static struct pattern atomics = {.source = "\\batom(?:ic)?_\\w+\\s*\\(|#\\s*include"};
    if (code.ptx.length || *source)
        fact_set_flag(talk->capsule, F_ATOMICS,
                      code.ptx.length ? code.has_atomics || code.ptx_is_whole
                                      : pattern_matches(&atomics, source));
    const char *reply = talk->code[TALK_MODULE].length ? text_view(&code.variables)
                        : talk->less_source            ? talk->less_source
                                                       : "";
    descriptor_transfer(talk->socket, &(uint64_t){strlen(reply)}, sizeof(uint64_t), true);
    descriptor_transfer(talk->socket, (void *)reply, strlen(reply), true);
    return NULL;
}

struct error *talk_write_source(struct talk *talk, size_t kernels_in_less) {
    bool is_whole = !kernels_in_less || !talk->less_source;
    struct text *source = &talk->code[TALK_SOURCE];
    struct error *error = talk_write_code(
        talk, PART_SOURCE, is_whole ? text_bytes(source) : string_bytes(talk->less_source),
        is_whole || kernels_in_less > 1 || talk->source_has_others);
    text_deinit(source);
    return error;
}

struct error *talk_write_argument(struct talk *talk, const struct capture_message *message,
                                  struct bytes value) {
    struct fact *part = add_part(talk, PART_ARGUMENT, value.size);
    fact_set_integer(part, F_ARGUMENT, talk->arguments++);
    if (message->buffer >= 0) {
        fact_set_integer(part, F_BUFFER, message->buffer);
        fact_set_integer(part, F_BUFFER_OFFSET, (int64_t)message->address);
        fact_set_integer(part, F_BUFFER_BYTES, (int64_t)message->bytes);
    } else if (!value.size) {
        fact_set_integer(part, F_SHARED_BYTES, (int64_t)message->bytes);
    }
    return capsule_write(talk->writer, value);
}

void talk_begin_buffer(struct talk *talk, const struct capture_message *message, const char *name) {
    struct fact *part = add_part(talk, message->step == TALK_VARIABLE ? PART_VARIABLE : PART_BUFFER,
                                 message->bytes);
    fact_set_text(part, F_VARIABLE, name);
    if (message->address)
        fact_set_integer(part, F_ADDRESS, (int64_t)message->address);
    if (message->argument >= 0)
        fact_set_integer(part, F_ARGUMENT, message->argument);
    if (message->is_pooled)
        fact_set_flag(part, F_POOLED, true);
}

void talk_take_ending(struct talk *talk, const struct capture_message *message) {
    fact_set_text(talk->capsule, F_OUTCOME,
                  !message->error       ? ENDING_FINISHED
                  : message->is_refusal ? ENDING_REFUSED
                                        : ENDING_FAULT);
    fact_set_real(talk->capsule, F_SECONDS, ring_seconds(message->bytes));
    if (message->error)
        fact_set_integer(talk->capsule, F_ERROR, message->error);
}
