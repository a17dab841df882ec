"""The cases of the operator benchmark: for each operator, a recipe for its inputs."""

from bench.operators import elementwise, idioms, movement, products, reduce, vision

__all__ = ["elementwise", "idioms", "movement", "products", "reduce", "vision"]
