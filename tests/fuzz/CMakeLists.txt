set(shared made_up.c sample.c support.c)
set(readers costs model npy picture plan rows rules settings)

if(NOT HEFT_FUZZ)
    list(TRANSFORM readers REPLACE ".+" "fuzz_\\0.c")
    add_executable(test_fuzz_inputs test_fuzz_inputs.c ${readers} ${shared})
    target_link_libraries(test_fuzz_inputs PRIVATE test_support)
    add_test(NAME test_fuzz_inputs COMMAND test_fuzz_inputs WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

    # Only for the linter.
    add_library(fuzz_mutators OBJECT EXCLUDE_FROM_ALL mutate_json.c mutate_onnx.c)
    target_link_libraries(fuzz_mutators PRIVATE heft_common)
    return()
endif()

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(borrowed card card_clock card_engines schedule_check self_test simulated_time)
list(TRANSFORM borrowed REPLACE ".+" "../c/support/\\0.c")
add_library(fuzz_support STATIC ${shared} ${borrowed})
target_include_directories(fuzz_support PUBLIC ../c)
target_link_libraries(fuzz_support PUBLIC heft_static PkgConfig::CMOCKA)

foreach(reader IN LISTS readers)
    add_executable(fuzz_${reader} fuzz_${reader}.c)
    target_compile_definitions(fuzz_${reader} PRIVATE fuzz_${reader}=LLVMFuzzerTestOneInput)
    target_link_libraries(fuzz_${reader} PRIVATE fuzz_support)
    target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(fuzz_model PRIVATE mutate_onnx.c)
foreach(reader costs plan settings)
    target_sources(fuzz_${reader} PRIVATE mutate_json.c)
endforeach()

# No coverage or checks for the code that only makes inputs.
set_source_files_properties(mutate_json.c mutate_onnx.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
