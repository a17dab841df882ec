"""The models that are measured, and the programs that export them."""
