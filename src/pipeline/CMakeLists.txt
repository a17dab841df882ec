file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
heft_add_part(heft_pipeline ${sources})
target_compile_options(heft_pipeline PRIVATE
    -ftree-vectorize $<$<C_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
