set_tests_properties(test_nvrtc PROPERTIES SKIP_RETURN_CODE 77)
if(NOT TARGET heft_cuda_headers)
    return()
endif()
set(here ${CMAKE_CURRENT_LIST_DIR})

add_library(cuda_probe STATIC)
heft_embed_programs(cuda_probe ${here}/probe.cl)
target_compile_definitions(test_nvrtc PRIVATE HEFT_HAS_CUDA)
target_link_libraries(test_nvrtc PRIVATE cuda_probe)

file(GLOB mock_sources CONFIGURE_DEPENDS ${here}/mock/*.c)
add_library(mock_cuda SHARED ${mock_sources})
target_link_libraries(mock_cuda PRIVATE heft_cuda_headers Threads::Threads)
target_link_options(mock_cuda PRIVATE LINKER:--version-script=${here}/mock/exports.map)
set_target_properties(mock_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock-cuda)

add_library(gpu_node MODULE ${here}/gpu_node.c)
set_target_properties(gpu_node PROPERTIES C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock-cuda)

add_library(cuda_mocked STATIC ${here}/mocked.c)
target_link_libraries(cuda_mocked PUBLIC test_support cuda_probe mock_cuda)
# The older kind of search path comes before LD_LIBRARY_PATH, which may name a real driver.
target_link_options(cuda_mocked INTERFACE LINKER:--disable-new-dtags)

foreach(name test_cuda_driver test_cuda_failures test_cuda_start)
    add_executable(${name} ${here}/${name}.c)
    target_link_libraries(${name} PRIVATE cuda_mocked)
    add_test(NAME ${name} COMMAND ${name})
endforeach()
add_executable(test_cuda_values ${here}/test_cuda_values.c)
target_link_libraries(test_cuda_values PRIVATE heft_ort cuda_mocked)
add_test(NAME test_cuda_values COMMAND test_cuda_values WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
target_link_options(test_cuda_start PRIVATE LINKER:--wrap=dlopen)

add_test(NAME test_devices_on_mock_cuda COMMAND test_devices --no-programs)
add_dependencies(test_devices mock_cuda)
set_property(TEST test_devices_on_mock_cuda PROPERTY ENVIRONMENT
             HEFT_TEST_DEVICE=cuda LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/mock-cuda)
