"""A pipeline that counts, and a way to read its samples."""

from heft import Pipeline


def column(items, name="x"):
    return [item[name].tolist() for item in items]


def counting(count):
    return Pipeline.columns(x=range(count))
