# Finds all that the build cannot do without, and names everything that is missing at once.
# What is optional is looked for by the folder that uses it.

set(missing "")
set(missing_packages "")

# Notes `what`, and the Debian package that has it, unless the variable `found` is true.
function(heft_require found what package)
    if(NOT ${found})
        set(missing ${missing} ${what} PARENT_SCOPE)
        set(missing_packages ${missing_packages} ${package} PARENT_SCOPE)
    endif()
endfunction()

set(HEFT_MODULES hwloc jansson libpcre2-8 libxxhash sqlite3 libjpeg libpng libexif)
set(module_packages libhwloc-dev libjansson-dev libpcre2-dev libxxhash-dev libsqlite3-dev
                    libjpeg-dev libpng-dev libexif-dev)

find_package(Threads REQUIRED)
find_package(PkgConfig)
heft_require(PKG_CONFIG_FOUND pkg-config pkg-config)
if(PKG_CONFIG_FOUND)
    pkg_check_modules(HEFT_LIBS QUIET IMPORTED_TARGET ${HEFT_MODULES})
endif()
if(NOT HEFT_LIBS_FOUND)
    foreach(module package IN ZIP_LISTS HEFT_MODULES module_packages)
        if(PKG_CONFIG_FOUND)
            pkg_check_modules(HEFT_${module} QUIET ${module})
        endif()
        heft_require(HEFT_${module}_FOUND ${module} ${package})
    endforeach()
endif()

find_program(PROTOC protoc)
find_program(NANOPB_GENERATOR NAMES nanopb_generator.py nanopb_generator)
find_path(NANOPB_INCLUDE pb_decode.h PATH_SUFFIXES nanopb)
find_library(NANOPB_LIBRARY protobuf-nanopb)
heft_require(PROTOC protoc protobuf-compiler)
heft_require(NANOPB_GENERATOR "nanopb's generator" nanopb)
heft_require(NANOPB_INCLUDE nanopb libnanopb-dev)
heft_require(NANOPB_LIBRARY nanopb libnanopb-dev)

if(HEFT_BUILD_PYTHON)
    find_package(Python3 3.11 COMPONENTS Interpreter Development.Module)
    find_path(HEFT_DLPACK_HEADERS dlpack/dlpack.h)
    heft_require(Python3_FOUND "the headers of Python 3.11 or later" python3-dev)
    heft_require(HEFT_DLPACK_HEADERS DLPack libdlpack-dev)
endif()

if(HEFT_BUILD_TESTS)
    if(PKG_CONFIG_FOUND)
        pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
    endif()
    heft_require(CMOCKA_FOUND cmocka libcmocka-dev)
endif()

if(missing)
    list(REMOVE_DUPLICATES missing)
    list(REMOVE_DUPLICATES missing_packages)
    list(JOIN missing ", " missing)
    list(JOIN missing_packages " " missing_packages)
    message(FATAL_ERROR "Building heft needs ${missing}. On Debian or Ubuntu, run:\n"
                        "  sudo apt-get install ${missing_packages}")
endif()

# The generator is a program of the system's Python, whose packages pip's isolation would hide.
if(SKBUILD)
    list(PREPEND NANOPB_GENERATOR ${CMAKE_COMMAND} -E env --unset=PYTHONPATH)
endif()
