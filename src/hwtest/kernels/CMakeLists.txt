# Each program is kept as source for OpenCL drivers, and as PTX for the CUDA driver. clang writes
# PTX that is old enough for every driver, which nvcc no longer can.
find_program(CLANG clang REQUIRED)
set(built ${CMAKE_CURRENT_BINARY_DIR})

function(add_source name)
    list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
    add_custom_command(OUTPUT ${built}/${name}.cl DEPENDS ${ARGN}
                       COMMAND ${CMAKE_COMMAND} -E cat ${ARGN} > ${built}/${name}.cl)
endfunction()
add_source(basic portable.cl shared.h checking.cl memory.cl arithmetic.cl)
add_source(greeting portable.cl greeting.cl)
add_source(tensor portable.cl shared.h checking.cl tensor.cl)

function(add_ptx name source arch ptx_version)
    add_custom_command(
        OUTPUT ${built}/${name}.ptx DEPENDS ${built}/${source}.cl ${PROJECT_SOURCE_DIR}/knowledge/troubles.def
        COMMAND ${CLANG} -x cl -cl-std=CL1.2 -target nvptx64--nvidiacl -march=sm_${arch} -O3 -S
                -Xclang -target-feature -Xclang +ptx${ptx_version} -Wall -Werror -Wno-unused-function
                -I${PROJECT_SOURCE_DIR} -DFOR_CUDA -DON_NVIDIA -DTENSOR=${arch} ${built}/${source}.cl -o ${built}/${name}.ptx)
    set(programs ${programs} ${built}/${name}.ptx PARENT_SCOPE)
endfunction()
add_ptx(basic basic 30 32)
add_ptx(greeting greeting 30 32)
add_ptx(tensor70 tensor 70 64)
add_ptx(tensor75 tensor 75 65)
add_ptx(tensor80 tensor 80 70)

set(for_bounds layout.h runtime/reports.cl runtime/bounds.cl)
set(for_threads primitives thread order pages records suspicions accesses blocks warps)
list(TRANSFORM for_threads REPLACE ".+" "runtime/\\0.cl")
list(PREPEND for_threads ../knowledge/troubles.h shadow.h)
list(TRANSFORM for_bounds PREPEND ../../sanitize/)
list(TRANSFORM for_threads PREPEND ../../sanitize/)
add_source(bounds ${for_bounds})
add_source(threads ${for_bounds} ${for_threads})
add_ptx(bounds bounds 30 32)
add_ptx(threads threads 30 32)
set(CHECKING_RUNTIME ${built}/bounds.ptx ${built}/threads.ptx PARENT_SCOPE)

add_custom_target(kernels DEPENDS ${programs})
set(KERNEL_PROGRAMS ${programs} PARENT_SCOPE)
