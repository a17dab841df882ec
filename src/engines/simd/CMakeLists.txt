# engine.c is compiled once; every other source once for each instruction set of the target.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM kernel_sources ${CMAKE_CURRENT_SOURCE_DIR}/engine.c)
heft_add_part(heft_simd engine.c)

# These are plain loops over many types, which the compiler vectorises.
set_source_files_properties(attention/rotary.c elementwise/loops/conversions.c movement/shuffle.c
                            PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)

# Templates for each type, of which some loops are plain.
file(GLOB typed_sources reduce/typed/*.c)
set_source_files_properties(${typed_sources}
                            PROPERTIES COMPILE_OPTIONS -ftree-vectorize SKIP_PRECOMPILE_HEADERS ON)

function(heft_add_isa isa)
    string(TOUPPER ${isa} upper)
    heft_add_part(heft_simd_${isa} ${kernel_sources})
    target_compile_definitions(heft_simd_${isa} PRIVATE HEFT_VEC_${upper})
    target_compile_options(heft_simd_${isa} PRIVATE -ffp-contract=fast ${no_unwinding} ${ARGN})
    target_compile_definitions(heft_simd PRIVATE HEFT_HAS_${upper})
endfunction()

function(heft_add_x86_isa isa)
    heft_add_isa(${isa} ${ARGN} -mfma -mf16c)
    # Reading this header is a third of most files' time, but a compiler's cache does better without.
    if(NOT CMAKE_C_COMPILER_LAUNCHER)
        target_precompile_headers(heft_simd_${isa} PRIVATE <immintrin.h>)
    endif()
    # UBSan checks the same source in the generic kernels, and would double the time to compile.
    if(HEFT_SANITIZE)
        target_compile_options(heft_simd_${isa} PRIVATE -fno-sanitize=undefined)
    endif()
endfunction()

# Few machines run the generic kernels, so all but their hottest loops are compiled for size.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT HEFT_SANITIZE AND NOT HEFT_FUZZ)
    set(for_size -Os)
    # No exception passes through a kernel, and a debugger can use its own tables.
    set(no_unwinding -fno-asynchronous-unwind-tables)
    set_source_files_properties(attention/transposed.c conv/depthwise_line.c gemm/epilogue.c
                                gemm/formats/f32.c PROPERTIES COMPILE_OPTIONS -O2)
endif()
heft_add_isa(generic ${for_size})
if(HEFT_FUZZ) # the sanitizers see all of this one, and the others would double the build
    return()
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    # Sanitised kernels are slow to compile, so there are only the widest that this machine runs.
    if(HEFT_SANITIZE)
        file(STRINGS /proc/cpuinfo has_avx512 REGEX avx512bw LIMIT_COUNT 1)
    endif()
    if(NOT HEFT_SANITIZE OR NOT has_avx512)
        heft_add_x86_isa(avx2 -mavx2)
    endif()
    if(NOT HEFT_SANITIZE OR has_avx512)
        heft_add_x86_isa(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl)
    endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    heft_add_isa(neon)
endif()
