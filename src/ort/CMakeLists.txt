# ONNX Runtime's interface is no part of libheft. The command and the Python package link it too.
file(GLOB sources CONFIGURE_DEPENDS *.c custom/*.c swap/*.c)
add_library(heft_ort STATIC ${sources})
target_link_libraries(heft_ort PUBLIC heft_static)

# A program names the release that it was linked against as the version of its symbols. The loader
# asks only that the library have that name, and then takes a symbol that has no version.
set(versions ${CMAKE_CURRENT_BINARY_DIR}/versions.map)
set(nodes "")
foreach(minor RANGE 17 32)
    foreach(patch RANGE 9)
        string(APPEND nodes "VERS_1.${minor}.${patch} {};\n")
    endforeach()
endforeach()
file(CONFIGURE OUTPUT ${versions} CONTENT "${nodes}")

# These two have a folder of their own, so that they shadow nothing unasked.
add_library(heft_onnxruntime SHARED library/exports.c)
target_link_libraries(heft_onnxruntime PRIVATE heft_ort)
target_link_options(heft_onnxruntime PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete
                    LINKER:--gc-sections LINKER:--version-script=${versions})
set_target_properties(heft_onnxruntime PROPERTIES OUTPUT_NAME onnxruntime SOVERSION 1)

# The loader takes this in before any sanitizer's runtime.
add_library(heft-swap MODULE library/redirect.c swap/elf_file.c ../base/escape.c
            ../base/utf8.c)
target_include_directories(heft-swap PRIVATE .. ../../include)
target_compile_options(heft-swap PRIVATE -fno-sanitize=all)
target_link_options(heft-swap PRIVATE -fno-sanitize=all)
target_link_libraries(heft-swap PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(heft-swap PROPERTIES PREFIX "")

set_target_properties(heft_onnxruntime heft-swap PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/onnxruntime)
