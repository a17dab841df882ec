file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC heft_static PkgConfig::CMOCKA)
# Its exhaustive searches are no part of heft, and take most of their test's time.
set_source_files_properties(support/schedule_check.c PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")

# The table of kernel cases. Its tests for heft's own engines are run a family at a time.
file(GLOB case_sources CONFIGURE_DEPENDS engines/cases/*.c)
target_sources(test_support PRIVATE ${case_sources})
list(TRANSFORM case_sources REPLACE ".*/(.*)\\.c" "\\1" OUTPUT_VARIABLE case_families)
list(REMOVE_ITEM case_families cases)

set(HEFT_POCL_CACHE ${PROJECT_BINARY_DIR}/pocl CACHE PATH "Where tests share what PoCL compiles")
set(environment HEFT_CACHE=none POCL_CACHE_DIR=${HEFT_POCL_CACHE}
    "LSAN_OPTIONS=print_suppressions=0:suppressions='${CMAKE_CURRENT_SOURCE_DIR}/foreign_leaks.txt'")

file(GLOB_RECURSE tests CONFIGURE_DEPENDS test_*.c)
# These have lists of their own.
list(FILTER tests EXCLUDE REGEX "/tests/c/(devices/cuda|ort)/")
if(NOT HEFT_OPENCL OR NOT HEFT_OPENCL_HEADERS)
    list(FILTER tests EXCLUDE REGEX "/test_opencl\\.c$")
endif()
foreach(source IN LISTS tests)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    if(name MATCHES "_cases$")
        foreach(family IN LISTS case_families)
            add_test(NAME ${name}_${family} COMMAND ${name} ${family})
            set_tests_properties(${name}_${family} PROPERTIES ENVIRONMENT "${environment}")
        endforeach()
    else()
        add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
        set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
    endif()
endforeach()

# PoCL takes minutes to optimise CLBlast's programs, and the test's matrices are small.
set_property(TEST test_clblast APPEND PROPERTY ENVIRONMENT POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable)

heft_embed_programs(test_devices devices/test_devices.cl)

foreach(function malloc calloc realloc aligned_alloc posix_memalign strdup mmap free)
    target_link_options(test_warm_run PRIVATE LINKER:--wrap=${function})
endforeach()

# These find the newest module beside themselves, so the older one needs runs of its own.
if(TARGET heft-dnnl2 AND TARGET heft-dnnl3)
    add_test(NAME test_dnnl2 COMMAND test_dnnl)
    set_tests_properties(test_dnnl2 PROPERTIES
        ENVIRONMENT HEFT_MODULE_PATH=${PROJECT_BINARY_DIR}/modules/dnnl2)
endif()
if(HEFT_DNNL3_ROOT) # its libstdc++ must come before the system's, which the sanitizers load
    set_property(TEST test_dnnl APPEND
                 PROPERTY ENVIRONMENT LD_LIBRARY_PATH=${HEFT_DNNL3_ROOT}/lib)
endif()
# Without a module the tests are skipped; with one, it must load.
if(TARGET heft-dnnl2 OR TARGET heft-dnnl3)
    target_compile_definitions(test_dnnl PRIVATE HEFT_HAS_DNNL)
endif()
foreach(function calloc realloc posix_memalign free mmap munmap pthread_create heft_arena_alloc
        heft_arena_data heft_arena_copy heft_arena_string heft_arena_grow heft_arena_printf)
    target_link_options(test_out_of_memory PRIVATE LINKER:--wrap=${function})
endforeach()

# The tests of many threads again, with ThreadSanitizer in the code that threads share. The rest is as built.
if(NOT HEFT_SANITIZE)
    set(shared_code api base exec options plan session weights)
    list(TRANSFORM shared_code REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0/*.c")
    file(GLOB_RECURSE watched CONFIGURE_DEPENDS ${shared_code} support/*card*.c)
    add_library(watched_for_races OBJECT ${watched})
    target_compile_options(watched_for_races PUBLIC -O1 -g1 -fsanitize=thread)
    target_link_options(watched_for_races PUBLIC -fsanitize=thread)
    target_link_libraries(watched_for_races PUBLIC test_support)
    add_executable(test_races exec/test_stress.c)
    add_executable(test_context_pool_races session/test_context_pool.c)
    add_executable(test_shared_weights_races weights/test_shared_weights.c)
    foreach(name test_races test_context_pool_races test_shared_weights_races)
        target_link_libraries(${name} PRIVATE watched_for_races)
        add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    endforeach()
endif()

include(devices/cuda/tests.cmake)
include(engines/vendor/nvidia/tests.cmake)
include(ort/tests.cmake)
include(emulated.cmake)
