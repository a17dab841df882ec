file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(heft_command ${sources})
file(GLOB page CONFIGURE_DEPENDS page/*.html page/*.css page/*.js)
heft_embed_programs(heft_command ${page})
target_include_directories(heft_command PRIVATE .)
target_link_libraries(heft_command PRIVATE heft_ort)
set_target_properties(heft_command PROPERTIES
    OUTPUT_NAME heft RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The command writes its own manual page and completion, unless it cannot run on this machine.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
    set(kinds man bash zsh fish)
    set(files heft.1 heft.bash _heft heft.fish)
    foreach(kind file IN ZIP_LISTS kinds files)
        add_custom_command(OUTPUT ${file} DEPENDS heft_command VERBATIM
                           COMMAND heft_command --generate ${kind} > ${file})
    endforeach()
    add_custom_target(heft_manual ALL DEPENDS ${files})
endif()

# Further arguments are passed on to install().
function(heft_install_manual data manuals)
    if(TARGET heft_manual)
        set(from ${PROJECT_BINARY_DIR}/cli)
        install(FILES ${from}/heft.1 DESTINATION ${manuals}/man1 ${ARGN})
        install(FILES ${from}/heft.bash RENAME heft
                DESTINATION ${data}/bash-completion/completions ${ARGN})
        install(FILES ${from}/_heft DESTINATION ${data}/zsh/site-functions ${ARGN})
        install(FILES ${from}/heft.fish DESTINATION ${data}/fish/vendor_completions.d ${ARGN})
    endif()
endfunction()
