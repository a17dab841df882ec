/* Small ONNX files, written from a formula such as "a=Sin(x) b=Cos(x) y=Add(a,b)". Each node is
 * named after its result. The input is x, a vector of floats, and every name that starts with y is
 * an output. */
#ifndef HEFT_TESTS_FORMULA_H
#define HEFT_TESTS_FORMULA_H

#include "base/memory/arena.h"

void write_formula(const char *formula, const char *path);

/* Of Sin, Cos, Tanh and Add, with this many nodes. The last is y. */
const char *random_formula(int nodes, uint64_t *random, heft_arena *arena);

#endif
