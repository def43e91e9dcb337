/* The recorder's parts that Windows lacks. The supervisor never asks for their modes there. */
#include "recorder/capture.h"
#include "recorder/checker.h"
#include "recorder/opencl.h"
#include "recorder/sharing.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter)
// clang-format off
void *sharing_attach(const char *name, void *real) { return real; }
void session_disarm_dumps(void) {}
void crashes_watch(void) {}
void twin_forget(struct object *object) {}

int call_checker(const struct call *call) { abort(); }
void checker_prepare(const struct call *call) { abort(); }
void checker_finish(void) { abort(); }
cl_int checked_create_buffer(struct opencl_call *call, int size_at, bool *is_padded) { abort(); }
cl_int checked_create_part(struct opencl_call *call) { abort(); }
cl_int checked_release(struct opencl_call *call, struct object *buffer) { abort(); }
cl_int checked_enqueue(struct opencl_call *call) { abort(); }
cl_int checked_launch(struct opencl_call *call, struct object *kernel, const struct stream *stream) { abort(); }
void checks_catch_up(void) { abort(); }
void space_add_buffer(struct object *buffer) { abort(); }
void space_remove_buffer(struct object *buffer) { abort(); }
void space_end(struct object *context) { abort(); }

struct capture *cuda_capture_begin(const struct call *call, struct kernel *kernel,
                                   const struct ring_launch *record, struct stream *stream) { abort(); }
void cuda_capture_end(struct capture *capture, struct stream *stream, int result) { abort(); }
struct capture *opencl_capture_begin(const struct opencl_call *call, struct object *kernel,
                                     const struct stream *stream) { abort(); }
void opencl_capture_end(struct capture *capture, const struct opencl_call *call,
                        const struct stream *stream, cl_int error) { abort(); }
// clang-format on
// NOLINTEND(misc-unused-parameters, readability-non-const-parameter)
