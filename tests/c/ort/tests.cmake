# It links nothing of heft, and loads the library that it tests.
file(GLOB sources CONFIGURE_DEPENDS ort/*.c)
add_executable(test_interface ${sources})
target_include_directories(test_interface PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_interface PRIVATE PkgConfig::CMOCKA Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(test_interface PRIVATE
                           HEFT_ONNXRUNTIME="$<TARGET_FILE:heft_onnxruntime>")
add_dependencies(test_interface heft_onnxruntime)
add_test(NAME test_interface COMMAND test_interface WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(test_interface PROPERTIES ENVIRONMENT "${environment}")
