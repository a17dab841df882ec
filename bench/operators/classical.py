"""The operators of ai.onnx.ml. A small case has one row, and a large one 10,000."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from onnx.numpy_helper import from_array

from bench.harness.runtimes import Array
from bench.operators.recipe import SINGLE, Case, Constant, Setting, node, recipe

FEATURES = 30
PRECISIONS = ("float32", "float64")


def rows(ask: Setting, features: int = FEATURES) -> Array:
    return ask.values(ask.pick(1, 10_000), features)


def reals(ask: Setting, count: int, size: float = 1) -> list[float]:
    return list(ask.values(count, low=-size, high=size, type="float64").tolist())


def older(case: Case) -> Case:
    """The fifth version of the domain has only TreeEnsemble."""
    for opset in case.model.opset_import:
        if opset.domain == "ai.onnx.ml":
            opset.version = 3
    return case


def grow(ask: Setting, leaves: int) -> list[tuple[int, int]]:
    """The children of each node of a tree, or zeros for a leaf. Leaves split in a random order."""
    children, waiting = [(0, 0)], [0]
    while len(waiting) < leaves:
        pair = len(children), len(children) + 1
        children[waiting.pop(ask.random.integers(len(waiting)))] = pair
        children += [(0, 0), (0, 0)]
        waiting += pair
    return children


def named_trees(ask: Setting, count: int, leaves: int, prefix: str, targets: int) -> dict[str, Any]:
    nodes = [(t, i, *pair) for t in range(count) for i, pair in enumerate(grow(ask, leaves))]
    weights = [(t, i, each) for t, i, left, _ in nodes if not left for each in range(targets)]
    node_lists = ("treeids", "nodeids", "truenodeids", "falsenodeids")
    return {
        **{f"nodes_{name}": [each[i] for each in nodes] for i, name in enumerate(node_lists)},
        **{
            f"{prefix}_{name}": [each[i] for each in weights]
            for i, name in enumerate(("treeids", "nodeids", "ids"))
        },
        "nodes_modes": ["BRANCH_LEQ" if left else "LEAF" for _, _, left, _ in nodes],
        "nodes_featureids": ask.indices(FEATURES, len(nodes)).tolist(),
        "nodes_missing_value_tracks_true": ask.indices(2, len(nodes)).tolist(),
        "nodes_values": reals(ask, len(nodes), 2),
        f"{prefix}_weights": reals(ask, len(weights)),
    }


@recipe("ai.onnx.ml.TreeEnsembleRegressor", PRECISIONS)
def tree_regressor(ask: Setting) -> Iterator[Case]:
    trees = named_trees(ask, 100, 31, "target", 1)
    yield older(node(ask, "boosted", rows(ask), n_targets=1, **trees))

    # Given the same rows again and again, a processor learns every branch of one tree by heart.
    trees = named_trees(ask, 1, 500, "target", 1)
    case = older(node(ask, "one tree", rows(ask), n_targets=1, **trees))
    yield replace(case, other_feeds=[{"x0": rows(ask)} for _ in range(3)])


@recipe("ai.onnx.ml.TreeEnsembleClassifier", PRECISIONS)
def tree_classifier(ask: Setting) -> Iterator[Case]:
    trees = named_trees(ask, 30, 200, "class", 3)
    yield older(node(ask, "", rows(ask), outputs=2, classlabels_int64s=[0, 1, 2], **trees))


@recipe("ai.onnx.ml.TreeEnsemble", PRECISIONS)
def tree_ensemble(ask: Setting) -> Iterator[Case]:
    """Whole trees, in which branch i leads to 2i + 1 and 2i + 2."""
    count, branches = 100, 63
    tree, branch = np.divmod(np.arange(count * branches), branches)
    ways = {}
    for way, child in [("true", 2 * branch + 1), ("false", 2 * branch + 2)]:
        is_leaf = child >= branches
        ids = np.where(is_leaf, tree * (branches + 1) + child - branches, tree * branches + child)
        ways[f"nodes_{way}leafs"] = is_leaf.astype(int).tolist()
        ways[f"nodes_{way}nodeids"] = ids.tolist()
    yield node(
        ask,
        "",
        rows(ask),
        n_targets=1,
        tree_roots=list(range(0, tree.size, branches)),
        nodes_featureids=ask.indices(FEATURES, tree.size).tolist(),
        nodes_modes=from_array(np.zeros(tree.size, np.uint8)),
        nodes_splits=from_array(ask.values(tree.size)),
        leaf_targetids=[0] * (tree.size + count),
        leaf_weights=from_array(ask.values(tree.size + count)),
        **ways,
    )


def linear(ask: Setting, count: int, features: int) -> dict[str, Any]:
    return {"coefficients": reals(ask, count * features, 0.2), "intercepts": reals(ask, count)}


@recipe("ai.onnx.ml.LinearRegressor", SINGLE)
def linear_regressor(ask: Setting) -> Iterator[Case]:
    for targets in (1, 8):
        weights = linear(ask, targets, FEATURES)
        yield node(ask, f"{targets} targets", rows(ask), targets=targets, **weights)


@recipe("ai.onnx.ml.LinearClassifier", PRECISIONS)
def linear_classifier(ask: Setting) -> Iterator[Case]:
    for classes, features, transform in [(2, FEATURES, "LOGISTIC"), (10, 200, "SOFTMAX")]:
        others = {"classlabels_ints": list(range(classes)), "post_transform": transform}
        weights = linear(ask, classes, features)
        yield node(ask, f"{classes} classes", rows(ask, features), outputs=2, **weights, **others)


def machine(ask: Setting, kernel: str, vectors: int, classes: int) -> dict[str, Any]:
    return {
        "kernel_type": kernel,
        "kernel_params": [0.01, 0.5, 3.0],
        "support_vectors": reals(ask, vectors * FEATURES, 3),
        "coefficients": reals(ask, vectors * (classes - 1)),
        "rho": reals(ask, classes * (classes - 1) // 2),
    }


@recipe("ai.onnx.ml.SVMRegressor", SINGLE)
def svm_regressor(ask: Setting) -> Iterator[Case]:
    for kernel in ("LINEAR", "RBF"):
        yield node(ask, kernel, rows(ask), n_supports=150, **machine(ask, kernel, 150, 2))


@recipe("ai.onnx.ml.SVMClassifier", SINGLE)
def svm_classifier(ask: Setting) -> Iterator[Case]:
    classes = {"classlabels_ints": [0, 1, 2], "vectors_per_class": [50] * 3}
    for kernel in ("POLY", "RBF", "SIGMOID"):
        yield node(ask, kernel, rows(ask), outputs=2, **classes, **machine(ask, kernel, 150, 3))


@recipe("ai.onnx.ml.Scaler", [*PRECISIONS, "int64"])
def scaler(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", rows(ask), offset=reals(ask, FEATURES), scale=reals(ask, FEATURES))


@recipe("ai.onnx.ml.Normalizer", PRECISIONS)
def normalizer(ask: Setting) -> Iterator[Case]:
    for norm, features in [("L1", 3), ("L2", 100), ("MAX", FEATURES)]:
        yield node(ask, norm, rows(ask, features), norm=norm)


@recipe("ai.onnx.ml.Imputer", SINGLE)
def imputer(ask: Setting) -> Iterator[Case]:
    x = rows(ask)
    x[x > 2.5] = np.nan
    yield node(ask, "", x, imputed_value_floats=reals(ask, FEATURES), replaced_value_float=np.nan)


@recipe("ai.onnx.ml.Binarizer", SINGLE)
def binarizer(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", rows(ask), threshold=0.5)


@recipe("ai.onnx.ml.ArrayFeatureExtractor", ["float32", "int64", "string"])
def extractor(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", rows(ask, 8), Constant(ask.indices(8, 3)))


@recipe("ai.onnx.ml.FeatureVectorizer", ["float32", "int64"])
def vectorizer(ask: Setting) -> Iterator[Case]:
    widths = [1, 8, 21]
    yield node(ask, "", *(rows(ask, width) for width in widths), inputdimensions=widths)


def categories(ask: Setting) -> tuple[Array, list[Any]]:
    """A column, and most of the values that it may have."""
    column = ask.values(10_000, 1, low=0, high=2)
    return column[: ask.pick(1, None)], np.unique(column).tolist()[5:]


@recipe("ai.onnx.ml.LabelEncoder", ["int64", "string"])
def label_encoder(ask: Setting) -> Iterator[Case]:
    x, keys = categories(ask)
    lists: dict[str, Any] = {f"keys_{ask.type}s": keys}
    yield node(ask, "to numbers", x, values_int64s=list(range(len(keys))), **lists)
    yield node(ask, "to strings", x, values_strings=[f"class {key}" for key in keys], **lists)


@recipe("ai.onnx.ml.CategoryMapper", ["int64", "string"])
def category_mapper(ask: Setting) -> Iterator[Case]:
    x, keys = categories(ask)
    numbers = keys if ask.type == "int64" else list(range(len(keys)))
    yield node(ask, "", x, cats_int64s=numbers, cats_strings=list(map(str, keys)))


@recipe("ai.onnx.ml.OneHotEncoder", ["int64", "string"])
def one_hot_encoder(ask: Setting) -> Iterator[Case]:
    x, keys = categories(ask)
    lists: dict[str, Any] = {f"cats_{ask.type}s": keys}
    yield node(ask, "", x, **lists)


@recipe("ai.onnx.ml.ZipMap", SINGLE)
def zip_map(ask: Setting) -> Iterator[Case]:
    yield node(ask, "2 numbers", rows(ask, 2), classlabels_int64s=[0, 1])
    yield node(ask, "10 names", rows(ask, 10), classlabels_strings=[f"c{i}" for i in range(10)])


@recipe("ai.onnx.ml.DictVectorizer ai.onnx.ml.CastMap", SINGLE)
def map_reader(ask: Setting) -> Iterator[Case]:
    count = ask.pick(8, 2000)
    is_cast = ask.op.endswith("CastMap")
    attributes: dict[str, Any] = {} if is_cast else {"int64_vocabulary": list(range(2 * count))}
    case = node(ask, "", ask.values(count), **attributes)
    values = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    case.model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(TensorProto.INT64, values))
    keys = ask.random.permutation(2 * count)[:count].tolist()
    feeds: dict[str, Any] = {"x0": dict(zip(keys, reals(ask, count), strict=True))}
    yield Case("", case.model, feeds)
