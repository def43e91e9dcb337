/* Prints the checked form of a PTX file, or of the PTX that a cubin keeps. With a second argument,
 * the PTX takes its register counts from that cubin. The sites go to standard error. */
#include <stdio.h>

#include "base/os.h"
#include "binary/gpu_image.h"
#include "sanitize/rewrite.h"

static struct error *rewrite(const char *path, const char *cubin_path) {
    AUTO_CONTENT content = {0};
    AUTO_CONTENT cubin = {0};
    AUTO_TEXT kept = {0};
    TRY(os_view_file(path, &content));
    TRY(os_view_file(cubin_path ? cubin_path : path, &cubin));
    struct rewrite_input input = {
        .ptx = content.bytes, .newest_ptx = 90, .filter = &(struct kernel_filter){.tests = {0}}};
    if (is_cubin(cubin.bytes))
        input.cubin = cubin.bytes;
    if (is_cubin(content.bytes)) {
        cubin_add_ptx(content.bytes, &kept);
        input.ptx = (struct bytes){(const uint8_t *)kept.bytes, kept.length};
    }
    SCOPED(rewritten_deinit) struct rewritten result = {0};
    TRY(rewrite_ptx(&input, &result));
    fputs(text_view(&result.ptx), stdout);
    fputs(text_view(&result.sites), stderr);
    each_item (kernel, &result.kernels)
        fprintf(stderr,
                "{\"kind\":\"kernel\",\"kernel\":\"%s\",\"coverage\":\"%s\",\"slots\":%u,"
                "\"looks_up\":%u}\n",
                result.names.bytes + kernel->name, know_coverage(kernel->coverage)->name,
                kernel->slot_count, kernel->looks_up);
    return NULL;
}

int main(int argc, char **argv) {
    AUTO_ERROR *error =
        argc >= 2 ? rewrite(argv[1], argv[2]) : error_create("usage: rewrite FILE [CUBIN]");
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error ? 2 : 0;
}
