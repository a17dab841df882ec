if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    add_executable(ceiling suites/ceiling.c)
endif()

add_executable(calls suites/calls.c)
target_link_libraries(calls PRIVATE heft_static)
