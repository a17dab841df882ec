# engine.c is compiled once; every other source once for each instruction set of the target.
file(GLOB kernel_sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM kernel_sources ${CMAKE_CURRENT_SOURCE_DIR}/engine.c)
heft_add_part(heft_simd engine.c)

# These are plain loops over many types, which the compiler vectorises.
set_source_files_properties(cast.c typed.c PROPERTIES COMPILE_OPTIONS -O3)

function(heft_add_isa isa)
    string(TOUPPER ${isa} upper)
    heft_add_part(heft_simd_${isa} ${kernel_sources})
    target_compile_definitions(heft_simd_${isa} PRIVATE HEFT_VEC_${upper})
    target_compile_options(heft_simd_${isa} PRIVATE -ffp-contract=fast ${ARGN})
    target_compile_definitions(heft_simd PRIVATE HEFT_HAS_${upper})
endfunction()

heft_add_isa(generic)
if(HEFT_FUZZ) # the sanitizers see all of this one, and the others would double the build
    return()
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    heft_add_isa(avx2 -mavx2 -mfma -mf16c)
    heft_add_isa(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    heft_add_isa(neon)
endif()
