# What `cmake --install` lays out. Each file refers to the others by a relative path, so the
# prefix may be moved. bindings/python/CMakeLists.txt has the contents of a wheel.
include(CMakePackageConfigHelpers)

set(staged ${PROJECT_BINARY_DIR}/package)
file(MAKE_DIRECTORY ${staged})

install(DIRECTORY include/heft TYPE INCLUDE)
install(TARGETS heft_shared heft_static)
heft_install_manual(${CMAKE_INSTALL_DATADIR} ${CMAKE_INSTALL_MANDIR})

# The command lies with the modules, since it looks for them beside itself.
install(TARGETS heft_command ${HEFT_ENGINE_MODULES} DESTINATION ${CMAKE_INSTALL_LIBDIR}/heft)
install(TARGETS heft_onnxruntime heft-swap DESTINATION ${CMAKE_INSTALL_LIBDIR}/heft/onnxruntime)
file(RELATIVE_PATH command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/heft/heft)
file(CREATE_LINK ${command} ${staged}/heft SYMBOLIC)
install(FILES ${staged}/heft TYPE BIN)

# ---- pkg-config ----

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN HEFT_MODULES " " modules)
get_filename_component(nanopb_folder ${NANOPB_LIBRARY} DIRECTORY)
set(other_libraries "-lprotobuf-nanopb -lm -l${CMAKE_DL_LIBS} -pthread")
if(NOT nanopb_folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    string(PREPEND other_libraries "-L${nanopb_folder} ")
endif()
foreach(name heft heft-static)
    configure_file(cmake/${name}.pc.in ${staged}/${name}.pc @ONLY)
    install(FILES ${staged}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

# ---- find_package ----

set(destination ${CMAKE_INSTALL_LIBDIR}/cmake/heft)
configure_package_config_file(cmake/heft-config.cmake.in ${staged}/heft-config.cmake
    INSTALL_DESTINATION ${destination} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR
    NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${staged}/heft-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${staged}/heft-config.cmake ${staged}/heft-config-version.cmake
        DESTINATION ${destination})
