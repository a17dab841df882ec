# The tests of the NEON kernels, for `make test-arm`. Compiling is most of their cost, so they are
# built from just the parts that they call, and only what is worth it is optimised.
if(NOT CMAKE_CROSSCOMPILING_EMULATOR OR NOT TARGET heft_simd_neon)
    return()
endif()

# The kernels are tested as they ship. The other files hold the loops that check them.
target_compile_options(heft_simd_neon PRIVATE -O2)
set(busy_sources base/numbers/element.c graph/array.c graph/walk.c ops/nn/conv.c
                 ops/fused/attention.c ops/linalg/rows.c tune/sample.c)
list(TRANSFORM busy_sources PREPEND ${PROJECT_SOURCE_DIR}/src/)
set_property(SOURCE ${busy_sources} DIRECTORY ${PROJECT_SOURCE_DIR}
             APPEND PROPERTY COMPILE_OPTIONS -O2)

add_library(emulated_support STATIC EXCLUDE_FROM_ALL
    support/check.c support/fused_case.c support/kernel_check.c ${case_sources})
foreach(part base options graph ops devices weights engines simd simd_neon tune)
    target_sources(emulated_support PRIVATE $<TARGET_OBJECTS:heft_${part}>)
endforeach()
target_include_directories(emulated_support PUBLIC .)
target_link_libraries(emulated_support PUBLIC heft_common PkgConfig::CMOCKA)
# Arm never falls back on the plain C kernels, so they are left out.
target_link_options(emulated_support INTERFACE
    LINKER:--defsym=heft_simd_kernels_generic=heft_simd_kernels_neon
    LINKER:--defsym=heft_simd_activate_sums_generic=heft_simd_activate_sums_neon)

# A family of cases may follow the processor.
function(heft_add_emulated_test program processor)
    string(JOIN _ name ${program} ${ARGN} on ${processor})
    add_test(NAME ${name} COMMAND ${program} ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES
        LABELS emulated ENVIRONMENT "QEMU_CPU=${processor};HEFT_TEST_BRIEF=1")
endfunction()

add_custom_target(emulated_tests)
file(GLOB kernel_tests CONFIGURE_DEPENDS engines/simd/test_simd_*.c)
foreach(source IN LISTS kernel_tests)
    get_filename_component(name ${source} NAME_WE)
    string(REPLACE test_simd neon program ${name})
    add_executable(${program} ${source})
    target_link_libraries(${program} PRIVATE emulated_support)
    add_dependencies(emulated_tests ${program})
    if(NOT program STREQUAL neon_cases)
        heft_add_emulated_test(${program} neoverse-n1)
    endif()
endforeach()
foreach(family IN LISTS case_families)
    heft_add_emulated_test(neon_cases neoverse-n1 ${family})
endforeach()
# This one lacks the dot product instructions.
heft_add_emulated_test(neon_cases cortex-a72 quantized)
