# Everything that the tests, the demo and the benchmarks run. "helpers" builds it all.
set(out ${PROJECT_BINARY_DIR}/helpers)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${out})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${out})
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON) # no path to the fake driver is built in
add_custom_target(helpers)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
add_executable(unit_tests ${unit_sources} fake/players.c)
target_link_libraries(unit_tests core cmocka)

foreach(tool reprint rewrite unpack_ptx)
    add_executable(${tool} tools/${tool}.c)
    target_link_libraries(${tool} core)
    add_dependencies(helpers ${tool})
endforeach()

function(add_fake target folder name)
    add_library(${target} SHARED ${ARGN})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION 1
                          LIBRARY_OUTPUT_DIRECTORY ${out}/${folder})
    target_compile_options(${target} PRIVATE -U_FORTIFY_SOURCE)
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic)
    target_link_libraries(${target} Threads::Threads ${CMAKE_DL_LIBS})
endfunction()
add_fake(fake_cuda fake cuda fake/libcuda.c fake/gpu.c fake/memory.c fake/twins.c fake/players.c)
add_fake(fake_nvml fake nvidia-ml fake/nvml.c)
# Only its name matters.
add_library(c10_cuda SHARED fake/nvml.c)
set_target_properties(c10_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${out}/fake)
add_dependencies(helpers c10_cuda)
add_fake(cards_cuda cards cuda fake/cards_cuda.c)
add_fake(cards_nvml cards nvidia-ml fake/cards_nvml.c)
add_dependencies(helpers cards_cuda cards_nvml)

add_library(injector SHARED fake/injector.c)
target_compile_options(injector PRIVATE -O2)
target_link_libraries(injector ${CMAKE_DL_LIBS})
add_dependencies(helpers injector)

# One job, in each of the ways that a program can reach the driver or upset a preloaded library.
foreach(job linked per_thread resolved address thread)
    add_executable(script_${job} jobs/script.c)
endforeach()
add_library(script_plugin MODULE jobs/script.c)
foreach(job linked per_thread address thread plugin)
    target_link_libraries(script_${job} fake_cuda)
endforeach()
target_compile_definitions(script_per_thread PRIVATE CUDA_API_PER_THREAD_DEFAULT_STREAM)
target_compile_definitions(script_resolved PRIVATE RESOLVE)
target_link_libraries(script_resolved Threads::Threads ${CMAKE_DL_LIBS})
foreach(sanitizer address thread)
    target_compile_options(script_${sanitizer} PRIVATE -fsanitize=${sanitizer})
    target_link_options(script_${sanitizer} PRIVATE -fsanitize=${sanitizer})
endforeach()

add_library(loader_library SHARED jobs/loader_user.c)
target_compile_definitions(loader_library PRIVATE LIBRARY)
set_target_properties(loader_library PROPERTIES INSTALL_RPATH "$ORIGIN/fake")
add_executable(loader_user jobs/loader_user.c)
target_link_libraries(loader_user loader_library ${CMAKE_DL_LIBS})
set_target_properties(loader_user PROPERTIES INSTALL_RPATH "$ORIGIN")

add_executable(awkward_host jobs/awkward_host.c)
add_library(awkward_plugin MODULE jobs/awkward_host.c)
target_compile_definitions(awkward_plugin PRIVATE PLUGIN)
target_link_libraries(awkward_host fake_cuda ${CMAKE_DL_LIBS})
target_link_libraries(awkward_plugin fake_cuda)

add_dependencies(helpers awkward_host awkward_plugin)
add_dependencies(helpers unit_tests fake_nvml loader_user script_linked script_per_thread
                 script_resolved script_address script_thread script_plugin)

# The PTX serves GPUs that have no machine code here.
set(portable -gencode arch=compute_75,code=compute_75 -gencode arch=compute_90,code=sm_90)
set(lines -lineinfo)
function(add_cuda output source)
    get_filename_component(source ${source} ABSOLUTE BASE_DIR ${PROJECT_SOURCE_DIR})
    add_custom_command(
        OUTPUT ${out}/${output} DEPENDS ${source}
        COMMAND ${CUDA_ROOT}/bin/nvcc -O3 ${lines} -L${CUDA_ROOT}/lib ${ARGN}
                ${source} -o ${out}/${output} VERBATIM)
    add_custom_target(cuda_${output} DEPENDS ${out}/${output})
    add_dependencies(helpers cuda_${output})
endfunction()
file(MAKE_DIRECTORY ${out})

set(programs tests/data/programs)
foreach(name chained_scan crop_luminance scatter_tracks doppler_power row_variance total_energy faults)
    add_cuda(${name} ${programs}/${name}.cu ${portable})
endforeach()
add_cuda(faults_shared ${programs}/faults.cu ${portable} -cudart none -l:libcudart.so.13
         -Xlinker -rpath=${CUDA_ROOT}/lib -g)
add_cuda(faults_per_thread ${programs}/faults.cu ${portable} --default-stream per-thread)
add_cuda(faults_plugin.so ${programs}/faults.cu ${portable} -shared -Xcompiler -fPIC)
# Code for a Jetson Thor, which no other GPU can run.
set(foreign -gencode arch=compute_110,code=sm_110)
add_cuda(faults_foreign ${programs}/faults.cu ${foreign})
add_cuda(foreign.fatbin ${programs}/script_kernels.cu ${foreign} -fatbin)
add_cuda(script_kernels.fatbin ${programs}/script_kernels.cu ${portable} -fatbin)
set(with_ptx -gencode arch=compute_80,code=compute_80 -gencode arch=compute_90,code=[sm_90,compute_90])
add_cuda(checked.fatbin ${programs}/script_kernels.cu ${with_ptx} -fatbin)
add_cuda(memory_errors ${programs}/memory_errors.cu ${with_ptx} -g)
add_cuda(thread_errors ${programs}/thread_errors.cu ${with_ptx} -g)
add_cuda(thread_errors.ptx ${programs}/thread_errors.cu -arch=compute_90 -ptx)
add_cuda(memory_errors.ptx ${programs}/memory_errors.cu -arch=compute_90 -ptx)
add_cuda(memory_errors.cubin ${programs}/memory_errors.cu -arch=sm_90 -cubin)
# The first two have neither PTX nor line tables, as frameworks are built.
set(lines "")
add_cuda(bare.fatbin ${programs}/script_kernels.cu -gencode arch=compute_90,code=sm_90 -fatbin)
add_cuda(memory_errors_bare ${programs}/memory_errors.cu -gencode arch=compute_90,code=sm_90 -g)
add_cuda(thread_errors_debug ${programs}/thread_errors.cu -arch=compute_80 -g -G -w)
add_cuda(memory_errors_debug ${programs}/memory_errors.cu -arch=compute_80 -g -G -w)
set(lines -lineinfo)

# One kernel for many targets. A name such as sm_80+compute_90 lists what the fatbin holds.
set(one ${programs}/one_kernel.cu)
foreach(name sm_75 sm_80 sm_86 sm_89 sm_90 sm_90a sm_100 sm_100a sm_100f sm_120 compute_75 compute_80
        compute_90 compute_90a compute_100 compute_100f lto_90 sm_80+compute_80 sm_80+compute_100
        sm_90+compute_75 sm_89+sm_100+compute_120)
    string(REGEX REPLACE "([a-z]+)_([0-9af]+)\\+?" ";-gencode=arch=compute_\\2,code=\\1_\\2" flags ${name})
    add_cuda(${name}.fatbin ${one} ${flags} -fatbin)
endforeach()
foreach(arch sm_90 sm_90a sm_100)
    add_cuda(${arch}.cubin ${one} -arch=${arch} -cubin)
endforeach()
add_cuda(compute_80.ptx ${one} -arch=compute_80 -ptx)
add_cuda(compute_90.ptx ${one} -arch=compute_90 -ptx)
add_cuda(two_ptx.fatbin ${one} -gencode arch=compute_80,code=compute_80
         -gencode arch=compute_90,code=compute_90 --no-compress -fatbin)
add_cuda(one_lz4.o ${one} -arch=sm_80 --compress-mode=speed -Xfatbin=-compress-all -c)
add_cuda(one_relocatable.o ${one} -arch=sm_80 -dc)
foreach(code sm_90 compute_90)
    # Compiled for the newer GPU too, but device-linked only for the older.
    add_cuda(one_${code}.o ${one} -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=${code} -dc)
    add_cuda(one_mislinked_${code} ${out}/one_${code}.o -arch=sm_80)
    add_dependencies(cuda_one_mislinked_${code} cuda_one_${code}.o)
endforeach()
add_cuda(one_plain ${one} -arch=sm_80)
add_cuda(one_linked ${one} -arch=sm_80 -rdc=true)
add_cuda(one_linked_bare ${one} -gencode arch=compute_80,code=sm_80 -rdc=true)
add_cuda(row_variance.ptx ${programs}/row_variance.cu -arch=compute_90 -ptx)
add_cuda(faults_debug.ptx ${programs}/faults.cu -arch=compute_90 -G -w -ptx)
set(divergent tests/data/kernels/range_profile.cu)
add_cuda(range_profile.ptx ${divergent} -arch=compute_90 -ptx)
add_cuda(range_profile.cubin ${divergent} -arch=sm_90 -cubin)
add_cuda(range_profile.fatbin ${divergent} ${portable} -gencode arch=compute_90,code=compute_90 -fatbin)
add_cuda(particles examples/particles.cu ${portable} -g)
add_cuda(five_kernels bench/five_kernels.cu ${with_ptx})

add_custom_target(bench_helpers)
add_dependencies(bench_helpers cuda_thread_errors cuda_five_kernels cuda_row_variance cuda_script_kernels.fatbin script_linked)
