/* Writes each PTX module of a library to N.ptx, in the current folder. */
#include <stdio.h>

#include "base/os.h"
#include "binary/host_file.h"

static struct error *unpack(const char *path) {
    AUTO_CONTENT content = {0};
    SCOPED(host_file_deinit) struct host_file file = {0};
    TRY(os_view_file(path, &content));
    TRY(host_file_read(content.bytes, path, &file));
    each_item (image, &file.code.images) {
        if (image->target.kind != CODE_PTX)
            continue;
        AUTO_FREE uint8_t *unpacked = NULL;
        AUTO_FREE char *name = format_text("%td.ptx", image - file.code.images.items);
        struct bytes text;
        TRY(image_unpack(image, &unpacked, &text));
        TRY(os_write_file(name, (const char *)text.data,
                          strnlen((const char *)text.data, text.size)));
    }
    return NULL;
}

int main(int argc, char **argv) {
    AUTO_ERROR *error = argc == 2 ? unpack(argv[1]) : error_create("usage: unpack_ptx LIBRARY");
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error ? 2 : 0;
}
