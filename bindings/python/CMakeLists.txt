# Lays the package out in python/heft under the build folder.
set(package ${PROJECT_BINARY_DIR}/python/heft)

file(GLOB sources CONFIGURE_DEPENDS core/*.c)
Python3_add_library(heft_python MODULE ${sources})
target_compile_definitions(heft_python PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(heft_python SYSTEM PRIVATE ${HEFT_DLPACK_HEADERS})
target_link_libraries(heft_python PRIVATE heft_ort)
target_link_options(heft_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(heft_python PROPERTIES
    OUTPUT_NAME _core SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/heft
     heft/*.py heft/*.pyi heft/py.typed heft/*.txt heft/*.egg-info)
# Of two versions' metadata, left in one build, Python would read either.
file(GLOB metadata ${package}/_swapped/*.egg-info)
foreach(path IN LISTS metadata)
    file(REMOVE ${path})
endforeach()
foreach(name IN LISTS modules)
    configure_file(heft/${name} ${package}/${name} COPYONLY)
endforeach()

file(CREATE_LINK ../../onnxruntime ${package}/onnxruntime SYMBOLIC)

add_executable(heft_launcher launcher.c)
target_include_directories(heft_launcher PRIVATE ${PROJECT_SOURCE_DIR}/include)

# A wheel has these, besides the folder heft as it is.
if(SKBUILD)
    set(part COMPONENT wheel)
    install(TARGETS heft_python heft_command ${HEFT_ENGINE_MODULES} DESTINATION heft ${part})
    install(TARGETS heft_onnxruntime heft-swap LIBRARY DESTINATION heft/onnxruntime ${part}
            NAMELINK_SKIP)
    install(PROGRAMS $<TARGET_FILE:heft_launcher> RENAME heft
            DESTINATION ${SKBUILD_SCRIPTS_DIR} ${part})
    heft_install_manual(${SKBUILD_DATA_DIR}/share ${SKBUILD_DATA_DIR}/share/man ${part})
endif()
