# cmake -DSOURCE=x.cl -DROOT=src -DSYMBOL=name -DOUTPUT=x.c -P embed_source.cmake
#
# Writes a source file, with the files that it includes by quoted name, as a C string. A depfile
# beside the output lists those files.

file(READ ${SOURCE} text)
set(included "")
while(text MATCHES "#include \"([^\"]+)\"")
    set(directive "${CMAKE_MATCH_0}")
    set(path ${ROOT}/${CMAKE_MATCH_1})
    set(contents "")
    list(FIND included ${path} seen)
    if(seen EQUAL -1)
        list(APPEND included ${path})
        file(READ ${path} contents)
    endif()
    string(FIND "${text}" "${directive}" start)
    string(LENGTH "${directive}" length)
    math(EXPR end "${start} + ${length}")
    string(SUBSTRING "${text}" 0 ${start} before)
    string(SUBSTRING "${text}" ${end} -1 after)
    set(text "${before}${contents}${after}")
endwhile()

# Runs of spaces would be a fifth of a kernel. Lines keep their numbers, for a compiler's messages.
if(SOURCE MATCHES "\\.cl$")
    string(REGEX REPLACE "  +" " " text "${text}")
endif()

string(HEX "${text}" hex)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," characters "${hex}")
file(WRITE ${OUTPUT} "const char ${SYMBOL}[] = {${characters}0};\n")

string(REPLACE " " "\\ " included "${included}")
string(REPLACE ";" " " included "${included}")
string(REPLACE " " "\\ " target "${OUTPUT}")
file(WRITE ${OUTPUT}.d "${target}: ${included}\n")
