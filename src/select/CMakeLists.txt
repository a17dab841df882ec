# The shipped measurements are kept as text, and compiled in as bytes.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS shipped.tsv)
file(READ shipped.tsv digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
file(CONFIGURE OUTPUT shipped.c CONTENT
     "#include \"select/measurement_cache.h\"\nconst unsigned char heft_shipped_rows[] = {${bytes}0};\n")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
heft_add_part(heft_select ${sources} ${CMAKE_CURRENT_BINARY_DIR}/shipped.c)
