cmake_minimum_required(VERSION 3.20)

file(STRINGS include/heft/heft.h version_line REGEX "^#define HEFT_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/heft/heft.h)
project(heft VERSION ${version} DESCRIPTION "An ONNX inference runtime" LANGUAGES C)

option(HEFT_BUILD_TESTS "Build the C tests" OFF)
option(HEFT_BUILD_PYTHON "Build the Python package" OFF)
option(HEFT_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(HEFT_FUZZ "Build the libFuzzer targets, with Clang" OFF)
option(HEFT_ASSERTIONS "Check invariants, and abort if one is broken" OFF)
option(HEFT_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_FLAGS_RELEASE "-O2 -ffunction-sections")
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers -fno-math-errno)
# A library that users link never aborts.
if(NOT HEFT_ASSERTIONS AND NOT HEFT_SANITIZE AND NOT HEFT_FUZZ)
    add_compile_definitions(NDEBUG)
endif()
if(HEFT_WERROR)
    add_compile_options(-Werror)
endif()
if(HEFT_SANITIZE)
    add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()
if(HEFT_FUZZ)
    # Clang does not define the macro by which code knows of AddressSanitizer.
    add_compile_definitions(__SANITIZE_ADDRESS__)
    add_compile_options(-O1 -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link
                        -fno-sanitize-coverage=trace-cmp -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

# What every part of the library is compiled and linked with.
add_library(heft_common INTERFACE)
target_include_directories(heft_common INTERFACE include src)
target_link_libraries(heft_common INTERFACE PkgConfig::HEFT_LIBS Threads::Threads m ${CMAKE_DL_LIBS})

add_library(heft_shared SHARED)
add_library(heft_static STATIC)
set_target_properties(heft_shared heft_static PROPERTIES OUTPUT_NAME heft)
set_target_properties(heft_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(heft_shared PUBLIC include)
target_link_libraries(heft_shared PRIVATE heft_common)
target_link_libraries(heft_static PUBLIC heft_common)
# nodelete: the pool's threads outlive a dlclose.
target_link_options(heft_shared PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete
                    LINKER:--gc-sections)

# Compiles sources once, for both libraries.
function(heft_add_part name)
    add_library(${name} OBJECT ${ARGN})
    target_link_libraries(${name} PRIVATE heft_common)
    target_sources(heft_shared PRIVATE $<TARGET_OBJECTS:${name}>)
    target_sources(heft_static PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

# Gives the target each source NAME.SUFFIX, such as a GPU program, as
# `const char heft_NAME_SUFFIX[]`.
function(heft_embed_programs target)
    set(script ${PROJECT_SOURCE_DIR}/scripts/embed_source.cmake)
    foreach(program IN LISTS ARGN)
        get_filename_component(source ${program} ABSOLUTE)
        get_filename_component(name ${program} NAME)
        string(MAKE_C_IDENTIFIER ${name} name)
        set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
        add_custom_command(OUTPUT ${output} DEPENDS ${source} ${script} DEPFILE ${output}.d VERBATIM
            COMMAND ${CMAKE_COMMAND} -DSOURCE=${source} -DROOT=${PROJECT_SOURCE_DIR}/src
                    -DSYMBOL=heft_${name} -DOUTPUT=${output} -P ${script})
        target_sources(${target} PRIVATE ${output})
    endforeach()
endfunction()

# Each of these is just its sources, at any depth.
foreach(folder base options graph ops io/npy passes weights schedule plan exec session tune inspect api)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.c)
    get_filename_component(name ${folder} NAME)
    heft_add_part(heft_${name} ${sources})
endforeach()
# Their loops are worth vectorising.
set_source_files_properties(src/ops/movement/nonzero.c src/ops/movement/update.c
                            src/ops/shape/generate.c src/ops/ml/features.c src/ops/nn/unpool.c
                            src/ops/quantized/gather_blocks.c
                            PROPERTIES COMPILE_OPTIONS -O3)
file(GLOB sources CONFIGURE_DEPENDS src/engines/*.c src/engines/vendor/*.c)
heft_add_part(heft_engines ${sources})

foreach(folder devices devices/cuda devices/opencl io/onnx engines/simd engines/gpu
        engines/vendor/clblast engines/vendor/cublas engines/vendor/cudnn engines/vendor/dnnl
        engines/vendor/nvidia select pipeline)
    add_subdirectory(src/${folder})
endforeach()

# These run seldom and briefly, or only hand work to a device, so they are compiled for size.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT HEFT_SANITIZE AND NOT HEFT_FUZZ)
    foreach(name options tune inspect passes devices gpu cuda opencl clblast cublas cudnn nvidia)
        if(TARGET heft_${name})
            target_compile_options(heft_${name} PRIVATE -Os)
        endif()
    endforeach()
    # These operators are only lowered.
    set(lowered aliases.c attention/attention.c attention/grouped_query.c attention/microsoft.c
                linalg/distance.c linalg/experts.c nn/bert_layers.c nn/channels_last.c
                nn/diffusion_layers.c nn/experimental.c nn/gated_layers.c nn/hyper_connections.c
                nn/optimizer.c quantized/microsoft.c quantized/products.c support/lowering.c)
    list(TRANSFORM lowered PREPEND src/ops/)
    file(GLOB plan_files src/plan/file/*.c)
    set_source_files_properties(${lowered} ${plan_files} PROPERTIES COMPILE_OPTIONS -Os)
endif()

add_subdirectory(src/ort)
add_subdirectory(cli)
add_subdirectory(examples)
if(HEFT_BUILD_PYTHON)
    add_subdirectory(bindings/python)
endif()
include(cmake/install.cmake)

if(HEFT_BUILD_TESTS)
    enable_testing()
    add_subdirectory(bench)
    add_subdirectory(scripts)
    add_subdirectory(tests/c)
endif()
if(HEFT_BUILD_TESTS OR HEFT_FUZZ)
    add_subdirectory(tests/fuzz)
endif()
