"""Tiny language models of several families, as their exporters write them, against ONNX Runtime."""

import lzma

import numpy as np
import onnx
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from helpers import (
    ROOT,
    assert_close,
    make_model,
    node,
    noise,
    open_heft,
    open_onnxruntime,
    run_onnxruntime,
)

FOLDER = ROOT / "tests/data/language"
BUILDER = [f"builder_{x}" for x in ("llama", "qwen3", "phi3", "gemma2", "mistral", "lfm2")]
OPTIMUM = [f"optimum_{x}" for x in ("llama", "qwen2", "phi3")]
NOT_SLIDING = [name for name in BUILDER if "gemma" not in name]  # ONNX Runtime cannot pad those
HEAD_SIZE, ROOM = 16, 64
TURNS = [19, 1, 1, 1, 7, 1, 1, 3, 1]  # the tokens of each call


def load(name, accuracy_level=0):
    """Rounding to bytes magnifies the smallest differences, so most tests turn it off."""
    model = onnx.load_from_string(lzma.decompress((FOLDER / f"{name}.onnx.xz").read_bytes()))
    for each in model.graph.node:
        for attribute in each.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = accuracy_level
    return model


def in_float16(model):
    converted = OnnxModel(convert_float_to_float16(model, keep_io_types=["logits"]))
    converted.topological_sort()
    return converted.model


def present(name):
    return name.replace("past_key_values", "present").replace("past.", "present.")


def place_of(array):
    return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data


class Conversation:
    def __init__(self, session, batch=1, room=0, fill=0):
        self.session, self.room = session, room
        self.mask = np.zeros((batch, 0), np.int64)
        self.cache = {}
        for port in session.get_inputs():
            dtype = np.float16 if "16" in port.type else np.float32
            if port.name.startswith("past_key_values"):
                shape = (batch, port.shape[1], room, HEAD_SIZE)
                self.cache[port.name] = np.full(shape, fill, dtype)
            elif port.name.startswith("past"):
                self.cache[port.name] = np.zeros((batch, *port.shape[1:]), dtype)

    def feeds(self, tokens, mask=None):
        self.mask = np.hstack([self.mask, np.ones_like(tokens) if mask is None else mask])
        positions = np.maximum(self.mask.cumsum(1) - 1, 0)[:, -tokens.shape[1] :]
        known = {"input_ids": tokens, "attention_mask": self.mask, "position_ids": positions}
        return {x.name: (known | self.cache)[x.name] for x in self.session.get_inputs()}

    def say(self, tokens, mask=None):
        binding = self.session.io_binding()
        feeds = {name: np.ascontiguousarray(x) for name, x in self.feeds(tokens, mask).items()}
        binding.bind_output("logits")
        for name, array in feeds.items():
            binding.bind_input(name, *place_of(array))
        for name, array in self.cache.items():
            shares = self.room and name.startswith("past_key_values")
            binding.bind_output(present(name), *(place_of(array) if shares else ()))
        self.session.run_with_iobinding(binding)
        logits, *cache = binding.copy_outputs_to_cpu()
        self.cache = dict(zip(self.cache, cache, strict=True))
        return logits


def tokens_of(batch, count, seed):
    return np.random.default_rng(seed).integers(64, size=(batch, count))


def least_room(model):
    """A cache that slides cannot start empty."""
    names = {attribute.name for each in model.graph.node for attribute in each.attribute}
    return ROOM if "sliding_window_cache" in names else 0


def check_turns(model, tolerance, room=0):
    """Nothing may read the room that is not yet used, so that holds NaN."""
    ours = Conversation(open_heft(model), room=room or least_room(model), fill=np.nan)
    theirs = Conversation(open_onnxruntime(model), room=least_room(model))
    for seed, count in enumerate(TURNS):
        tokens = tokens_of(1, count, seed)
        assert_close([ours.say(tokens)], [theirs.say(tokens)], tolerance)
    return ours


@pytest.mark.parametrize("name", BUILDER + OPTIMUM)
def test_several_turns(name):
    check_turns(load(name), 1e-4)


@pytest.mark.parametrize("name", NOT_SLIDING)
def test_a_shared_cache_is_written_only_where_it_grows(name):
    cache = check_turns(load(name), 1e-4, ROOM).cache
    for array in (x for key, x in cache.items() if key.startswith("past_key_values")):
        assert np.isfinite(array[:, :, : sum(TURNS)]).all()
        assert np.isnan(array[:, :, sum(TURNS) :]).all()


def test_the_builders_own_accuracy():
    check_turns(load("builder_llama", accuracy_level=4), 0.15, ROOM)


def test_float16():
    check_turns(in_float16(load("optimum_llama")), 2e-2)


@pytest.mark.parametrize("name", NOT_SLIDING + OPTIMUM)
def test_a_padded_batch(name):
    """The builder's models are padded on the right, and optimum's on the left."""
    model = load(name)
    ours, theirs = Conversation(open_heft(model), 3), Conversation(open_onnxruntime(model), 3)
    mask = (np.arange(12) < np.array([[12], [5], [9]])).astype(np.int64)
    mask = mask[:, ::-1] if name in OPTIMUM else mask
    tokens, real = tokens_of(3, 12, 0), mask == 1
    assert_close([ours.say(tokens, mask)[real]], [theirs.say(tokens, mask)[real]], 1e-4)
    # A convolution's state has taken in the padding, whose values mean nothing.
    for seed in range(0 if "lfm2" in name else 4):
        tokens = tokens_of(3, 1, seed)
        assert_close([ours.say(tokens)], [theirs.say(tokens)], 1e-4)


@pytest.mark.parametrize("halves", [False, True])
@pytest.mark.parametrize("name", OPTIMUM)
def test_a_cache_is_neither_repeated_nor_cast(name, halves):
    session = open_heft(in_float16(load(name)) if halves else load(name))
    conversation = Conversation(session)
    conversation.say(tokens_of(1, 36, 0))
    steps = session.explain(conversation.feeds(tokens_of(1, 1, 0)))["steps"]
    cached = 2 * 37 * HEAD_SIZE
    large = [x["op"] for x in steps if 37 in x["shapes"][0] and np.prod(x["shapes"][0]) >= cached]
    assert large == ["Concat"] * 4


def test_a_gate_and_a_residual_are_part_of_the_products():
    session = open_heft(load("builder_llama", accuracy_level=4))
    steps = session.explain(Conversation(session).feeds(tokens_of(1, 5, 0)))["steps"]
    assert not {"Mul", "Add", "Sigmoid", "Swish", "Softmax"} & {step["op"] for step in steps}


# ---- The other operators whose cache may be shared ----


def multi_head():
    feeds = {"x": noise(2, 3, 16), "used": np.int32([5])}
    feeds |= {name: noise(2, 2, 12, 8, seed=seed) for seed, name in enumerate(("keys", "values"))}
    inputs = ["x", "x", "x", "", "", "", "keys", "values", "used"]
    outputs = ["y", "keys.next", "values.next"]
    only = node("MultiHeadAttention", inputs, outputs, domain="com.microsoft", num_heads=2)
    return make_model([only], feeds, outputs), feeds


def self_attention():
    feeds = {"x": noise(2, 3, 16), "used": np.int32([5]), "both": noise(2, 2, 2, 12, 8)}
    inputs, outputs = ["x", "w", "b", "", "both", "", "used"], ["y", "both.next"]
    settings = {"num_heads": 2, "unidirectional": 1, "past_present_share_buffer": 1}
    only = node("Attention", inputs, outputs, domain="com.microsoft", **settings)
    return make_model([only], feeds, outputs, {"w": noise(16, 48) / 4, "b": noise(48)}), feeds


def scattered():
    feeds = {"x": noise(2, 2, 3, 8), "at": np.array([5, 5]), "lengths": np.array([8, 8])}
    feeds |= {name: noise(2, 2, 12, 8, seed=seed) for seed, name in enumerate(("keys", "values"))}
    outputs = ["y", "keys.next", "values.next"]
    nodes = [
        node("TensorScatter", [name, "x", "at"], [f"{name}.next"]) for name in ("keys", "values")
    ]
    nodes.append(node("Attention", ["x", *outputs[1:], "", "", "", "lengths"], ["y"], is_causal=1))
    return make_model(nodes, feeds, outputs, opset=24), feeds


@pytest.mark.parametrize("make", [multi_head, self_attention, scattered])
def test_other_caches_are_updated_in_place(make):
    model, feeds = make()
    session = open_heft(model)
    expected = session.run(None, feeds)
    if make is scattered:
        assert_close(expected, run_onnxruntime(model, feeds))

    caches = {x.name: feeds[x.name.removesuffix(".next")] for x in model.graph.output[1:]}
    binding = session.io_binding()
    binding.bind_output("y")
    for name, array in feeds.items():
        binding.bind_input(name, *place_of(array))
    for name, array in caches.items():
        array[..., 8:, :] = np.nan
        binding.bind_output(name, *place_of(array))
    session.run_with_iobinding(binding)
    assert_close(binding.copy_outputs_to_cpu()[:1], expected[:1])
    for array, whole in zip(caches.values(), expected[1:], strict=True):
        np.testing.assert_array_equal(array[..., :8, :], whole[..., :8, :])
        assert np.isnan(array[..., 8:, :]).all()


def test_an_empty_past_at_the_presents_address_is_no_update_in_place():
    new = noise(1, 2, 8)
    feeds = {"x": new, "keys": noise(1, 1, 0, 8), "values": noise(1, 1, 0, 8)}
    feeds |= {"last": np.int32([1]), "total": np.array(5, np.int32)}
    settings = {"domain": "com.microsoft", "num_heads": 1, "kv_num_heads": 1}
    only = node(
        "GroupQueryAttention", ["x", "x", *feeds], ["y", "all_keys", "all_values"], **settings
    )
    session = open_heft(make_model([only], feeds, ["y", "all_keys"]))
    keys = np.full((1, 1, 5, 8), np.nan, np.float32)
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    binding.bind_input("keys", "cpu", 0, np.float32, (1, 1, 0, 8), keys.ctypes.data)
    binding.bind_output("all_keys", *place_of(keys))
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(keys[0], np.pad(new, [(0, 0), (0, 3), (0, 0)]))


def test_a_step_is_priced_by_its_tokens_and_not_by_the_room_in_its_cache():
    def priced(room):
        talk = Conversation(open_heft(load("builder_llama")), room=room)
        steps = talk.session.explain(talk.feeds(np.ones((1, 1), np.int64)) | talk.cache)["steps"]
        return [step["us"] for step in steps if step["op"] == "UpdateCache"]

    assert priced(ROOM) == priced(64 * ROOM) != []


def test_weights_whose_scales_are_inputs_are_not_packed_when_the_session_opens():
    size, block = 256, 32
    sizes = {"K": size, "N": size, "bits": 4, "block_size": block}
    product = node("BlockMatMul", ["x", "w", "s"], ["y"], domain="heft", **sizes)
    x, scales = np.ones((1, size), np.float32), np.ones(size * size // block, np.float32)
    ones = np.full((size, size // block, block // 2), 0x99, np.uint8)
    model = make_model([product], {"x": x, "s": scales}, {"y": x}, {"w": ones})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    assert (open_heft(model).run(None, {"x": x, "s": scales})[0] == size).all()
