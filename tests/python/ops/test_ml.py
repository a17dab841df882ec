"""The operators of ai.onnx.ml, alone and as scikit-learn, XGBoost and LightGBM export them."""

import statistics

import lightgbm
import numpy as np
import onnx
import onnxmltools
import pytest
import skl2onnx
import xgboost
from onnx.numpy_helper import from_array
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble, impute, linear_model, neighbors, preprocessing, svm, tree
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from helpers import assert_close, make_model, node, noise, run_heft, run_onnxruntime
from one_node import OneNode, ints, strings

pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::DeprecationWarning", "ignore::UserWarning"
)

TRAIN, TEST = noise(120, 5), noise(150, 5)
TARGET = TRAIN[:, 0] * TRAIN[:, 1] + TRAIN[:, 2]


def ml_node(op, *inputs, version=3, **attributes):
    return OneNode(f"ai.onnx.ml.{op}", *inputs, opset={"ai.onnx.ml": version}, **attributes)


def classes(count):
    return np.digitize(TARGET, np.quantile(TARGET, np.arange(1, count) / count))


def with_gaps(x):
    return np.where(noise(*x.shape, seed=1) > 1, np.float32("nan"), x)


def table(scores):
    """Scores as a matrix, whether or not they were zipped with their labels."""
    if isinstance(scores, list):
        return np.array([[row[label] for label in sorted(row)] for row in scores], np.float32)
    return scores


def check_classifier(model, estimator, x):
    labels, scores = run_heft(model, {"X": x})
    np.testing.assert_array_equal(labels, estimator.predict(x))
    if hasattr(estimator, "predict_proba"):
        assert_close(table(scores), estimator.predict_proba(x).astype(np.float32))
    else:
        assert_close(table(scores), table(run_onnxruntime(model, {"X": x})[1]))


def check_regressor(model, estimator, x):
    expected = estimator.predict(x).astype(np.float32).reshape(len(x), -1)
    assert_close(run_heft(model, {"X": x}), [expected])


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize(
    "estimator",
    [
        tree.DecisionTreeClassifier(random_state=0),
        ensemble.RandomForestClassifier(10, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0),
        make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()),
        neighbors.KNeighborsClassifier(),
        svm.LinearSVC(),
        svm.SVC(kernel="poly"),
        svm.SVC(kernel="sigmoid"),
        svm.SVC(kernel="linear"),
        svm.SVC(probability=True, random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learn_classifiers(estimator, class_count):
    estimator.fit(TRAIN, np.array(["a", "b", "c", "d"])[classes(class_count)])
    check_classifier(skl2onnx.to_onnx(estimator, TRAIN), estimator, TEST)


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (ensemble.ExtraTreesRegressor(5, random_state=0), np.c_[TARGET, -TARGET]),
        (ensemble.GradientBoostingRegressor(n_estimators=5, random_state=0), TARGET),
        (linear_model.Ridge(), np.c_[TARGET, -TARGET]),
        (svm.SVR(), TARGET),
    ],
)
def test_scikit_learn_regressors(estimator, target):
    estimator.fit(TRAIN, target)
    check_regressor(skl2onnx.to_onnx(estimator, TRAIN), estimator, TEST)


@pytest.mark.parametrize(
    ("transformer", "x"),
    [
        (impute.SimpleImputer(), with_gaps(TRAIN)),
        (preprocessing.Normalizer("l1"), TRAIN),
        (preprocessing.Normalizer("l2"), TRAIN * (TRAIN[:, :1] > 0)),
        (preprocessing.Binarizer(threshold=0.5), TRAIN),
        (preprocessing.OneHotEncoder(sparse_output=False), TRAIN.astype(np.int64)),
        (preprocessing.OrdinalEncoder(), strings([["b", "x"], ["a", "y"], ["b", "z"]])),
    ],
)
def test_scikit_learn_transformers(transformer, x):
    expected = transformer.fit_transform(x).astype(np.float32)
    assert_close(run_heft(skl2onnx.to_onnx(transformer, x), {"X": x}), [expected])


def test_scikit_learn_text():
    texts = strings(["The cat sat on the mat.", "Dogs bark; the cat does not!", "On the dogs"])
    vectorizer = TfidfVectorizer(ngram_range=(1, 2))
    expected = vectorizer.fit_transform(texts).toarray().astype(np.float32)
    assert_close(run_heft(skl2onnx.to_onnx(vectorizer, texts), {"X": texts}), [expected])


BOOSTERS = {
    "xgboost": (xgboost.XGBClassifier, xgboost.XGBRegressor, onnxmltools.convert_xgboost),
    "lightgbm": (lightgbm.LGBMClassifier, lightgbm.LGBMRegressor, onnxmltools.convert_lightgbm),
}


@pytest.mark.parametrize("class_count", [None, 2, 3])
@pytest.mark.parametrize("library", BOOSTERS)
def test_boosted_trees_with_missing_values(library, class_count):
    classifier, regressor, convert = BOOSTERS[library]
    estimator = (classifier if class_count else regressor)(n_estimators=7, n_jobs=1)
    estimator.fit(with_gaps(TRAIN), classes(class_count) if class_count else TARGET)
    model = convert(estimator, initial_types=[("X", FloatTensorType([None, 5]))])
    compare = check_classifier if class_count else check_regressor
    # The training rows include values that are exactly at a threshold.
    compare(model, estimator, with_gaps(np.concatenate([TRAIN, TEST])))
    compare(model, estimator, TEST[:1])


def stumps(**changes):
    """The attributes of two trees that each test feature 0 once."""
    return {
        "nodes_treeids": [7, 7, 7, 3, 3, 3],
        "nodes_nodeids": [0, 1, 2] * 2,
        "nodes_featureids": [0] * 6,
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"] * 2,
        "nodes_values": [1.0, 0.0, 0.0, -np.inf, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0] * 2,
        "nodes_falsenodeids": [2, 0, 0] * 2,
        "target_treeids": [7, 7, 3, 3],
        "target_nodeids": [1, 2, 1, 2],
        "target_ids": [0, 0, 0, 1],
        "target_weights": [1.0, 2.0, 4.0, -8.0],
        "n_targets": 2,
        **changes,
    }


EDGES = np.array([[-np.inf], [0], [1], [np.nextafter(np.float32(1), 2)], [np.nan]], np.float32)


@pytest.mark.parametrize("missing", [0, 1])
@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
def test_each_comparison_at_its_edges(mode, missing):
    modes = [f"BRANCH_{mode}", "LEAF", "LEAF"] * 2
    attributes = stumps(nodes_modes=modes, nodes_missing_value_tracks_true=[missing] * 6)
    ml_node("TreeEnsembleRegressor", EDGES, **attributes).check(tolerance=0)


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"])
def test_aggregates_and_transforms(aggregate, transform):
    attributes = stumps(aggregate_function=aggregate, post_transform=transform)
    ml_node("TreeEnsembleRegressor", EDGES, base_values=[0.5, 0.0], **attributes).check(
        tolerance=1e-6
    )


def test_probit_is_the_normal_quantile():
    p = np.array([[1e-30], [0.01], [0.4], [0.5], [0.999]], np.float32)
    expected = np.vectorize(statistics.NormalDist().inv_cdf)(p.astype(float)).astype(np.float32)
    actual = ml_node("LinearRegressor", p, coefficients=[1.0], post_transform="PROBIT").run()
    assert_close(actual, [expected], 1e-7)


def test_no_rows():
    actual = ml_node("TreeEnsembleRegressor", noise(0, 1), **stumps()).run()
    assert_close(actual, [noise(0, 2)])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_falsenodeids": [0] * 6}, "cycle"),
        ({"nodes_modes": ["BRANCH_LT"] * 6}, "cycle"),
        ({"nodes_truenodeids": [5] * 6}, "tree 7 has no node 5"),
        ({"nodes_nodeids": [0] * 6}, "same number"),
        ({"nodes_values": [1.0]}, "nodes_values has 1 elements; expected 6"),
        ({"nodes_featureids": [-1] * 6}, "feature is -1"),
        ({"nodes_featureids": [3] * 6}, "1 features in a row; expected at least 4"),
        ({"target_ids": [0, 0, 0, 2]}, "target is 2; expected 0 to 1"),
        ({"base_values": [0.0] * 3}, "base_values has 3"),
    ],
)
def test_bad_trees(changes, message):
    ml_node("TreeEnsembleRegressor", EDGES, **stumps(**changes)).fails(message)


WORDS = strings(["b", "unknown", "a"])
CATEGORIES = {"cats_strings": ["a", "b"], "cats_int64s": [4, 2]}
ODD_KEYS = {"keys_floats": [np.nan, 0.0], "values_int64s": [1, 2]}


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("CategoryMapper", [WORDS], CATEGORIES),
        ("CategoryMapper", [ints(2, 3, 4)], CATEGORIES),
        ("LabelEncoder", [WORDS], {"classes_strings": ["a", "b"], "version": 1}),
        ("LabelEncoder", [ints(1, 2, 0)], {"classes_strings": ["a", "b"], "version": 1}),
        ("LabelEncoder", [-EDGES], ODD_KEYS | {"version": 4}),
        ("OneHotEncoder", [WORDS], {"cats_strings": ["a", "b"]}),
        ("OneHotEncoder", [np.float32([[2, 3]])], {"cats_int64s": [4, 2]}),
        ("ArrayFeatureExtractor", [WORDS, ints(2, 0)], {}),
        ("FeatureVectorizer", [noise(2, 3), noise(2, 1)], {"inputdimensions": [2, 3]}),
        ("Imputer", [ints(0, 2**60 + 1)], {"imputed_value_int64s": [7]}),
        ("Normalizer", [noise(3, 4)], {"norm": "MAX"}),
        ("Scaler", [ints(1, 2)], {"offset": [0.5], "scale": [3.0]}),
        (
            "SVMRegressor",
            [noise(9, 2)],
            {"coefficients": [1.0, 2.0], "rho": [0.5], "one_class": 1, "kernel_params": [0.0] * 3},
        ),
        ("ZipMap", [noise(2)], {"classlabels_int64s": [3, 1]}),
    ],
)
def test_single_operators(op, inputs, attributes):
    ml_node(op, *inputs, **attributes).check(tolerance=0)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("DictVectorizer", {"int64_vocabulary": [9, 4, 1]}),
        ("CastMap", {}),
        ("CastMap", {"cast_to": "TO_INT64", "map_form": "SPARSE", "max_map": 5}),
    ],
)
def test_maps_as_inputs(op, attributes):
    values = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
    inputs = {"x": onnx.helper.make_map_type_proto(onnx.TensorProto.INT64, values)}
    model = make_model([node(op, ["x"], ["y"], domain="ai.onnx.ml", **attributes)], inputs)
    feeds = {"x": {3: 1.5, 9: 2.0, 1: -4.0}}
    assert_close(run_heft(model, feeds), run_onnxruntime(model, feeds))


@pytest.mark.parametrize(
    ("op", "x", "attributes", "message"),
    [
        ("OneHotEncoder", WORDS, {"cats_strings": ["b"], "zeros": 0}, "'unknown' is not a known"),
        ("LabelEncoder", WORDS, ODD_KEYS, "the keys are float"),
        ("LabelEncoder", EDGES, ODD_KEYS | {"default_tensor": from_array(noise(1))}, "are int64"),
        ("Scaler", noise(2, 3), {"scale": [1.0, 2.0]}, "3 features, but there are 2 scales"),
        ("LinearRegressor", noise(2, 3), {"coefficients": [1.0]}, "3 features in a row"),
        ("LinearRegressor", EDGES, {"coefficients": [1.0], "targets": 2}, "do not make 2 vectors"),
        ("ZipMap", noise(2, 3), {"classlabels_int64s": [1]}, "3 values, but there are 1 labels"),
    ],
)
def test_bad_operands_are_named(op, x, attributes, message):
    ml_node(op, x, **attributes).fails(message)


def random_trees(random, branches, sets):
    """Branches of every mode, some of which share their children."""
    modes = random.integers(0, 7 if sets else 6, branches, np.uint8)
    members = [[*random.integers(-3, 4, random.integers(1, 6)), np.nan] for _ in modes[modes == 6]]
    attributes = {
        "nodes_modes": from_array(modes),
        "nodes_featureids": random.integers(0, 3, branches).tolist(),
        "nodes_splits": from_array(random.integers(-3, 4, branches).astype(float)),
        "nodes_missing_value_tracks_true": random.integers(0, 2, branches).tolist(),
        "tree_roots": list(range(11)),
        "leaf_targetids": random.integers(0, 2, 20).tolist(),
        "leaf_weights": from_array(random.integers(-99, 99, 20).astype(float)),
        "n_targets": 2,
    }
    for way in ("true", "false"):
        ids = np.arange(branches) + random.integers(1, 20, branches)
        attributes[f"nodes_{way}leafs"] = (ids >= branches).astype(int).tolist()
        attributes[f"nodes_{way}nodeids"] = (ids % branches).tolist()
    if sets:
        attributes["membership_values"] = from_array(np.concatenate(members))
    return attributes


def walk_trees(trees, row):
    modes, splits, weights = (
        onnx.numpy_helper.to_array(trees[name])
        for name in ("nodes_modes", "nodes_splits", "leaf_weights")
    )
    listed = onnx.numpy_helper.to_array(trees.get("membership_values", from_array(noise(0))))
    sets = np.split(listed, np.flatnonzero(np.isnan(listed)) + 1)
    tests = [np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal]
    scores = np.zeros(2)
    for at in trees["tree_roots"]:
        is_leaf = False
        while not is_leaf:
            x, mode = row[trees["nodes_featureids"][at]], modes[at]
            holds = x in sets[np.sum(modes[:at] == 6)] if mode == 6 else tests[mode](x, splits[at])
            holds = holds or (np.isnan(x) and trees["nodes_missing_value_tracks_true"][at])
            way = "true" if holds else "false"
            is_leaf, at = trees[f"nodes_{way}leafs"][at], trees[f"nodes_{way}nodeids"][at]
        scores[trees["leaf_targetids"][at]] += weights[at]
    return scores


@pytest.mark.parametrize("sets", [False, True])
def test_random_trees_in_blocks_of_rows_and_alone(sets):
    random = np.random.default_rng(0)
    trees = random_trees(random, 60, sets)
    odd = [np.nan, np.inf, -np.inf, -0.0, 5e-324, -5e-324, np.nextafter(1, 2), np.nextafter(1, 0)]
    x = random.choice([*range(-4, 5), *odd], (301, 3))
    expected = np.array([walk_trees(trees, row) for row in x])
    for rows in (1, 301):
        actual = ml_node("TreeEnsemble", x[:rows], version=5, **trees).run()
        assert_close(actual, [expected[:rows]], 0)


def test_a_radial_kernel_tells_close_points_apart_far_from_zero():
    x = 1000 + noise(40, 5) / 4
    ml_node(
        "SVMRegressor",
        x,
        kernel_type="RBF",
        kernel_params=[1.0, 0.0, 0.0],
        n_supports=20,
        support_vectors=x[:20].ravel().tolist(),
        coefficients=noise(20).tolist(),
        rho=[0.0],
    ).check(tolerance=1e-5)


@pytest.mark.parametrize(
    ("op", "x", "attributes"),
    [
        ("Scaler", noise(3000, 19), {"offset": noise(19).tolist(), "scale": [2.0] * 19}),
        ("Scaler", noise(3000, 19).astype(float), {"offset": [1.0], "scale": [2.0]}),
        ("Normalizer", noise(3000, 19), {"norm": "L2"}),
        ("Normalizer", noise(3000, 19).astype(float), {"norm": "L1"}),
        ("Normalizer", noise(3000, 19), {"norm": "MAX"}),
        ("Binarizer", noise(3000, 19), {"threshold": 0.5}),
        (
            "Imputer",
            with_gaps(noise(3000, 19)),
            {"imputed_value_floats": noise(19).tolist(), "replaced_value_float": np.nan},
        ),
        ("FeatureVectorizer", noise(3000, 19), {"inputdimensions": [21]}),
        ("OneHotEncoder", np.arange(9000) % 7 - 3, {"cats_int64s": [2, -2, 0]}),
        ("OneHotEncoder", np.arange(9000) % 7 << 60, {"cats_int64s": [-(2**63), 2**62, 0]}),
        (
            "LabelEncoder",
            np.arange(9000) % 7,
            {"keys_int64s": [5, 2], "values_strings": ["a", "b"]},
        ),
    ],
)
def test_rows_shared_among_threads(op, x, attributes):
    ml_node(op, x, **attributes).check(tolerance=1e-6)
