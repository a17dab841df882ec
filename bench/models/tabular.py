"""Train scikit-learn, LightGBM and XGBoost pipelines on synthetic data, and export them.

Each is written twice, as NAME_1 and NAME_10000: the same model.onnx, and an inputs.npz of that many
rows. The converters keep their default options, so a classifier ends in a ZipMap where it would
for anyone else.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import lightgbm
import numpy as np
import onnx
import onnxmltools
import skl2onnx
import xgboost
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType as BoosterInput
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

Array: TypeAlias = NDArray[Any]
Exported: TypeAlias = tuple[onnx.ModelProto, dict[str, Array]]

ROW_COUNTS = (1, 10_000)
TRAINING_ROWS = 4_000
ALL_ROWS = TRAINING_ROWS + max(ROW_COUNTS)
FEATURES = 30
TRAINING, TESTING = slice(TRAINING_ROWS), slice(TRAINING_ROWS, None)


def quantiles_of(signal: Array, classes: int) -> Array:
    return np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))


def numbers(classes: int, missing: float = 0) -> tuple[Array, Array]:
    """Features, of which a fraction are NaN, and classes that depend on them with some noise."""
    random = np.random.default_rng(0)
    x = random.standard_normal((ALL_ROWS, FEATURES), np.float32)
    hidden = np.tanh(x @ random.standard_normal((FEATURES, 8)) / 3)
    signal = hidden.sum(axis=1) + x[:, 0] * x[:, 1] + random.standard_normal(ALL_ROWS) / 2
    x[random.random(x.shape) < missing] = np.nan
    return x, quantiles_of(signal, classes)


def random_forest() -> Exported:
    x, y = numbers(classes=3)
    forest = RandomForestClassifier(100, max_depth=12, random_state=0)
    return skl2onnx.to_onnx(forest.fit(x[TRAINING], y[TRAINING]), x[:1]), {"X": x[TESTING]}


def light_gbm() -> Exported:
    x, y = numbers(classes=2, missing=0.02)
    booster = lightgbm.LGBMClassifier(n_estimators=200, random_state=0, n_jobs=1, verbose=-1)
    booster.fit(x[TRAINING], y[TRAINING])
    inputs = [("X", BoosterInput([None, FEATURES]))]
    return onnxmltools.convert_lightgbm(booster, initial_types=inputs), {"X": x[TESTING]}


def xg_boost() -> Exported:
    x, y = numbers(classes=3, missing=0.02)
    booster = xgboost.XGBClassifier(n_estimators=100, random_state=0, n_jobs=1)
    booster.fit(x[TRAINING], y[TRAINING])
    inputs = [("X", BoosterInput([None, FEATURES]))]
    return onnxmltools.convert_xgboost(booster, initial_types=inputs), {"X": x[TESTING]}


def svm(kernel: str) -> Exported:
    x, y = numbers(classes=2)
    pipeline = make_pipeline(StandardScaler(), SVC(kernel=kernel))
    return skl2onnx.to_onnx(pipeline.fit(x[TRAINING], y[TRAINING]), x[:1]), {"X": x[TESTING]}


def one_hot_logistic() -> Exported:
    """An input for each column, as a data frame is exported."""
    x, y = numbers(classes=2, missing=0.02)
    random = np.random.default_rng(1)
    amounts = {f"amount{i}": x[:, i : i + 1] for i in range(6)}
    categories = {
        f"category{i}": np.char.add("value_", random.integers(size, size=(ALL_ROWS, 1)).astype(str))
        for i, size in enumerate([2, 5, 8, 16, 40, 100])
    }
    columns = amounts | categories
    table = np.hstack([column.astype(object) for column in columns.values()])
    places = list(range(len(columns)))
    encoders = [
        ("amounts", make_pipeline(SimpleImputer(), StandardScaler()), places[: len(amounts)]),
        ("categories", OneHotEncoder(handle_unknown="ignore"), places[len(amounts) :]),
    ]
    pipeline = make_pipeline(ColumnTransformer(encoders), LogisticRegression())
    pipeline.fit(table[TRAINING], y[TRAINING])
    inputs = [(name, FloatTensorType([None, 1])) for name in amounts]
    inputs += [(name, StringTensorType([None, 1])) for name in categories]
    feeds = {name: column[TESTING] for name, column in columns.items()}
    return skl2onnx.to_onnx(pipeline, initial_types=inputs), feeds


def tfidf_text() -> Exported:
    """Sentences of 5 to 40 made-up words, whose frequencies follow Zipf's law."""
    random = np.random.default_rng(2)
    letters = list("abcdefghijklmnopqrstuvwxyz")
    words = np.array(
        ["".join(random.choice(letters, size)) for size in random.integers(2, 10, 5000)]
    )
    chances = 1 / np.arange(1, len(words) + 1)
    leanings = random.standard_normal(len(words))
    drawn = random.choice(len(words), (ALL_ROWS, 40), p=chances / chances.sum())
    sentences = [
        row[:size] for row, size in zip(drawn, random.integers(5, 41, ALL_ROWS), strict=True)
    ]
    texts = np.array([" ".join(words[sentence]).capitalize() + "." for sentence in sentences])
    y = quantiles_of(np.array([leanings[sentence].mean() for sentence in sentences]), 4)
    pipeline = make_pipeline(TfidfVectorizer(max_features=2000), LogisticRegression())
    pipeline.fit(texts[TRAINING], y[TRAINING])
    inputs = [("text", StringTensorType([None, 1]))]
    options = {TfidfVectorizer: {"locale": "C.UTF-8"}}  # which every machine has
    model = skl2onnx.to_onnx(pipeline, initial_types=inputs, options=options)
    return model, {"text": texts[TESTING, None]}


PIPELINES: dict[str, Callable[[], Exported]] = {
    "random_forest": random_forest,
    "lightgbm": light_gbm,
    "xgboost": xg_boost,
    "polynomial_svm": partial(svm, "poly"),
    "rbf_svm": partial(svm, "rbf"),
    "one_hot_logistic": one_hot_logistic,
    "tfidf_text": tfidf_text,
}


def write(folder: Path, name: str, exported: Exported) -> None:
    model, feeds = exported
    for rows in ROW_COUNTS:
        place = folder / f"{name}_{rows}"
        place.mkdir(parents=True, exist_ok=True)
        first_rows: dict[str, Any] = {key: value[:rows] for key, value in feeds.items()}
        np.savez(place / "inputs.npz", **first_rows)
        onnx.save(model, place / "model.onnx")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where to make a folder for each model")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")  # the converters warn of their own deprecations
    for name, export in PIPELINES.items():
        write(folder, name, export())


if __name__ == "__main__":
    main()
