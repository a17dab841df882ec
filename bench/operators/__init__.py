"""The cases of the operator benchmark: for each operator, a recipe for its inputs."""

from bench.operators import classical, elementwise, idioms, movement, products, reduce, text, vision

__all__ = ["classical", "elementwise", "idioms", "movement", "products", "reduce", "text", "vision"]
