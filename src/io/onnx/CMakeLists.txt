# The generator is handed a compiled descriptor, so that it need not look for protoc itself.
set(generated ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(
    OUTPUT ${generated}/onnx.pb.c ${generated}/onnx.pb.h
    COMMAND ${PROTOC} --descriptor_set_out=${generated}/onnx.pb onnx.proto
    COMMAND ${NANOPB_GENERATOR} --quiet --options-file=onnx.options --output-dir=${generated}
            ${generated}/onnx.pb
    DEPENDS onnx.proto onnx.options
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.c)
heft_add_part(heft_onnx ${sources} ${generated}/onnx.pb.c)
target_include_directories(heft_onnx SYSTEM PRIVATE ${generated} ${NANOPB_INCLUDE})
target_link_libraries(heft_common INTERFACE ${NANOPB_LIBRARY})
