#include <uv.h>

#include "gpu/probes.h"
#include "worker/worker.h"

static void answer(struct facts *facts) {
    uv_lib_t library;
    if (uv_dlopen("libcuda.so.1", &library) != 0)
        fact_set_text(facts_add(facts, FACT_DRIVER_MISSING), F_MESSAGE, uv_dlerror(&library));
    uv_dlclose(&library);
}

void probe_driver(void) {
    worker_serve(answer);
}
