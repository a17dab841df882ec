"""If, Loop and Scan, and shapes that change from run to run, against ONNX Runtime."""

import itertools

import numpy as np
import onnx
import pytest

import heft
from helpers import assert_close, noise, open_heft, open_onnxruntime

YES, NO = np.array(True), np.array(False)


def parse(text):
    """A model from ONNX's textual syntax, in which `float[]` has any shape."""
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text)


def check(text, *all_inputs):
    """Runs one session on each tuple of inputs in turn, and then backwards."""
    model = parse(text)
    names = [each.name for each in model.graph.input]
    oracle = open_onnxruntime(model)
    for optimize in False, True:
        session = open_heft(model, optimize=optimize)
        for inputs in [*all_inputs, *reversed(all_inputs)]:
            feeds = dict(zip(names, map(np.asarray, inputs), strict=True))
            assert_close(session.run(None, feeds), oracle.run(None, feeds))
    return session


# ---- If ----


def test_branches_of_different_rank():
    text = """g (bool c, float[n, 3] x) => (float[] y, int64[] shape) {
        z = If(c) <then_branch = t () => (float[] a) { a = ReduceSum<keepdims = 0>(x) },
                   else_branch = e () => (float[] b) { b = Add(x, x) }>
        y = Relu(z)
        shape = Shape(z)
    }"""
    check(text, *itertools.product([YES, NO], [noise(2, 3), noise(1, 3), noise(0, 3)]))


def test_captures_from_every_level():
    text = """g (bool c, bool d, float[n, 2] x) => (float[] y, float[] z)
    <float[2, 2] w = {1, 2, 3, 4}> {
        u = Neg(x)
        y, z = If(c) <
            then_branch = t () => (float[] a, float[] a2) {
                v = MatMul(u, w)
                a = If(d) <then_branch = tt () => (float[] p) { p = Sum(v, u, x) },
                           else_branch = te () => (float[] q) { q = MatMul(v, w) }>
                a2 = Identity(a)
            },
            else_branch = e () => (float[] b, float[] b2) { b = Identity(x) b2 = Identity(w) }>
    }"""
    check(text, *itertools.product([YES, NO], [YES, NO], [noise(3, 2), noise(40, 2)]))


def test_constant_conditions_leave_only_the_branches_taken():
    text = """g (float[2, 2] x) => (float[] y) <bool c = {1}, float[2, 2] w = {1, 2, 3, 4}> {
        product, d = If(c) <
            then_branch = t () => (float[] a, bool a2) {
                a2 = Not(c)
                a = If(a2) <then_branch = tt () => (float[] p) { p = Sin(x) },
                            else_branch = te () => (float[] q) { q = MatMul(x, w) }>
            },
            else_branch = e () => (float[] b, bool b2) { b = Cos(x) b2 = Identity(c) }>
        y = If(d) <then_branch = t2 () => (float[] r) { r = Exp(product) },
                   else_branch = e2 () => (float[] s) { s = Relu(product) }>
    }"""
    session = check(text, [noise(2, 2)])
    steps = session.explain({"x": noise(2, 2)})["steps"]
    assert [step["op"] for step in steps] == ["MatMul"]  # Relu could be fused with it


def test_a_branch_that_is_not_taken_may_be_impossible():
    model = parse("""g (bool c, float[3] x) => (float[] y) <int64 far = {7}, float[1] w = {1}> {
        y = If(c) <then_branch = t () => (float[] a) { a = Gather(w, far) },
                   else_branch = e () => (float[] b) { b = Neg(x) }>
    }""")
    session = open_heft(model)
    with pytest.raises(heft.Error, match=r"\(If\).*\(Gather\).*out of range"):
        session.run(None, {"c": YES, "x": noise(3)})
    assert_close(session.run(None, {"c": NO, "x": noise(3)}), [-noise(3)])


# ---- Loop ----

TRIPS = [0, 1, 2, 3, 8]


def test_carried_values_swap():
    text = """g (int64 n, bool c, float[] x, float[] z) => (float[] p, float[] q, float[] r) {
        p, q, r = Loop(n, c, x, z, x) <body = b (int64 i, bool on, float[] a, float[] b, float[] d)
            => (bool on2, float[] a2, float[] b2, float[] d2) {
            on2 = Identity(on)
            a2 = Identity(b)
            b2 = Transpose(d)
            d2 = Neg(a)
        }>
    }"""
    check(text, *[(n, YES, noise(2, 3), noise(50)) for n in TRIPS], (5, NO, noise(1), noise(2)))


def test_a_carried_value_grows_from_nothing():
    text = """g (int64 n, float[m, 4] past, float[1, 4] x) => (float[] all, float[] sums) {
        all, sums = Loop(n, "", past) <body = b (int64 i, bool on, float[] cache)
            => (bool on2, float[] longer, float sum) {
            on2 = Identity(on)
            step = Cast<to = 1>(i)
            row = Add(x, step)
            longer = Concat<axis = 0>(cache, row)
            sum = ReduceSumSquare<keepdims = 0>(cache)
        }>
    }"""
    check(text, *[(n, noise(m, 4), noise(1, 4)) for n in [*TRIPS, 70] for m in (0, 3)])


@pytest.mark.parametrize(
    "result", ["Neg(v)", "Identity(v)", "Identity(x)", "Add(v, x)", "Dropout(v)", "Mean(v, x)"]
)
def test_scan_outputs_keep_their_shape_with_no_trips(result):
    text = f"""g (int64 n, float[2, 3] x) => (float[] last, float[] all) {{
        last, all = Loop(n, "", x) <body = b (int64 i, bool on, float[] v)
            => (bool on2, float[] next, float[2, 3] each) {{
            on2 = Identity(on)
            next = Add(v, x)
            each = {result}
        }}>
    }}"""
    check(text, *[(n, noise(2, 3)) for n in [*TRIPS, -1]])


@pytest.mark.parametrize("limits", ['"", c', "n, c", 'n, ""'])
def test_the_body_ends_the_loop(limits):
    text = f"""g (int64 n, bool c, float x) => (float last, float[] all) <float top = {{100}}> {{
        last, all = Loop({limits}, x) <body = b (int64 i, bool on, float v)
            => (bool on2, float next, float each) {{
            next = Add(v, v)
            on2 = Less(next, top)
            each = Identity(v)
        }}>
    }}"""
    check(text, *itertools.product([3, 50], [YES, NO], np.float32([1, 30, 500])))


@pytest.mark.parametrize("shape", ["", "[1]"])
def test_the_counter_has_its_declared_rank(shape):
    text = f"""g (int64 n, bool{shape} c) => (int64[] counts) {{
        counts = Loop(n, c) <body = b (int64{shape} i, bool{shape} on)
            => (bool{shape} on2, int64{shape} count) {{
            on2 = Identity(on)
            count = Add(i, i)
        }}>
    }}"""
    check(text, *[(n, [True] if shape else YES) for n in TRIPS])


def test_nested_loops_whose_shapes_follow_the_counter():
    text = """g (int64 n, float[8] x) => (float total) <int64[1] first = {0}, float zero = {0}> {
        total = Loop(n, "", zero) <body = outer (int64 i, bool on, float sum)
            => (bool on2, float sum2) {
            on2 = Identity(on)
            sum2 = Loop(i, "", sum) <body = inner (int64 j, bool go, float part)
                => (bool go2, float part2) {
                go2 = Identity(go)
                start = Unsqueeze(j, first)
                end = Unsqueeze(i, first)
                piece = Slice(x, start, end)
                added = ReduceSumSquare<keepdims = 0>(piece)
                part2 = Add(part, added)
            }>
        }>
    }"""
    check(text, *[(n, noise(8)) for n in TRIPS])


def test_a_sequence_is_carried():
    text = """g (int64 n, float[2] x) => (float[] y) {
        start = SequenceConstruct(x)
        items, last = Loop(n, "", start, x) <body = b (int64 i, bool on, seq(float[]) s, float[] v)
            => (bool on2, seq(float[]) s2, float[] v2) {
            on2 = Identity(on)
            v2 = Add(v, x)
            s2 = SequenceInsert(s, v2)
        }>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(items)
    }"""
    check(text, *[(n, noise(2)) for n in TRIPS])


def test_a_scan_output_may_not_change_shape():
    model = parse("""g (int64 n, float[1] x) => (float[] last, float[] all) {
        last, all = Loop(n, "", x) <body = b (int64 i, bool on, float[] v)
            => (bool on, float[] longer, float[] longer) { longer = Concat<axis = 0>(v, x) }>
    }""")
    session, x = open_heft(model), noise(1)
    with pytest.raises(heft.Error, match=r"changes to \[3\]"):
        session.run(None, {"n": np.array(2), "x": x})
    assert_close(session.run(None, {"n": np.array(1), "x": x}), [x.repeat(2), x.repeat(2)[None]])


# ---- Scan ----


@pytest.mark.parametrize(("read", "written"), [(0, 0), (1, 2), (2, 1), (-1, -1), (-2, 0)])
@pytest.mark.parametrize(("backwards", "prepends"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_scan_axes_and_directions(read, written, backwards, prepends):
    text = f"""g (float[a, b] start, float[c, d, e] x, float[f] z) => (float[] last, float[] all) {{
        last, all = Scan(start, x, z) <
            num_scan_inputs = 2,
            scan_input_axes = [{read}, 0], scan_input_directions = [{backwards}, 1],
            scan_output_axes = [{written}], scan_output_directions = [{prepends}],
            body = b (float[a, b] sum, float[a, b] item, float weight)
                => (float[a, b] next, float[a, b] each) {{
                weighted = Mul(item, weight)
                next = Add(sum, weighted)
                each = Sub(next, start)
            }}>
    }}"""
    all_x = [noise(2, 3, 4), noise(1, 1, 1), noise(5, 2, 3)]
    check(text, *[(x.sum(read), x, noise(x.shape[read])) for x in all_x])


def test_scan_of_nothing_and_of_unequal_lengths():
    model = parse("""g (float[2] start, float[n, 2] x, float[m] z) => (float[] last, float[] all) {
        last, all = Scan(start, x, z) <num_scan_inputs = 2, scan_output_axes = [1],
            body = b (float[2] sum, float[2] item, float shift) => (float[2] next, float[2] each) {
                next = Sum(sum, item, shift)
                each = Identity(next)
            }>
    }""")
    session, feeds = open_heft(model), {"start": noise(2), "x": noise(0, 2)}
    with pytest.raises(heft.Error, match="lengths 0 and 3"):
        session.run(None, feeds | {"z": noise(3)})
    assert_close(session.run(None, feeds | {"z": noise(0)}), [noise(2), noise(2, 0)])


# ---- Shapes that change ----


def test_nothing_is_found_and_then_something():
    text = """g (float[n, 2] x, float least) => (float[] y, float[] sum)
    <float[2, 2] w = {1, 2, 3, 4}, int64[1] across = {1}, int64[1] down = {0}> {
        scores = ReduceMax<keepdims = 0>(x, across)
        kept = Greater(scores, least)
        found = NonZero(kept)
        indices = Transpose(found)
        rows = GatherND(x, indices)
        product = MatMul(rows, w)
        y = Softmax(product)
        sum = ReduceSum(product, down)
    }"""
    check(text, *[(noise(90, 2), least) for least in np.float32([9, 0, 9, -9, 2, 1])])


def test_a_shape_comes_from_the_values_of_an_input():
    text = """g (float[24] x, int64[r] shape, int64[r] repeats) => (float[] y, float[] z) {
        shaped = Reshape(x, shape)
        turned = Transpose(shaped)
        y = Softmax(turned)
        tiled = Tile(shaped, repeats)
        computed = Mul(shape, repeats)
        ones = ConstantOfShape<value = float[1] {1}>(computed)
        z = Add(tiled, ones)
    }"""
    shapes = [[2, 12], [12, 2], [24], [2, 3, 4], [4, 3, 2], [24, 1], [1, 24]]
    check(text, *[(noise(24), each, [n] * len(each)) for n in (1, 0, 5) for each in shapes])


def test_shape_arithmetic_outgrows_its_first_size():
    text = """g (int64 n) => (float[] y) <int64 zero = {0}, int64 one = {1}> {
        counts = Range(zero, n, one)
        numbers = Cast<to = 1>(counts)
        y = Sqrt(numbers)
    }"""
    session = check(text, [3], [0], [5000], [64], [65])
    assert session.explain({"n": np.array(5000)})["steps"][-1]["operators"] == ["Cast", "Sqrt"]


def test_more_shapes_than_there_are_plans():
    text = """g (float[n, 2] x, float[m, 2] z) => (float[] y) <float[2, 2] w = {1, 2, 3, 4}> {
        both = Concat<axis = 0>(x, z)
        y = MatMul(both, w)
    }"""
    lengths = [0, 1, 4, 16, 64, 256]
    check(text, *[(noise(n, 2), noise(m, 2)) for n in lengths for m in lengths])


def test_a_bad_shape_and_then_a_good_one():
    model = parse("""g (float[n, k] x, float[m] b) => (float[] y) <float[2, 2] w = {0, 1, 1, 0}> {
        product = MatMul(x, w)
        y = Add(product, b)
    }""")
    session, x = open_heft(model), noise(2, 2)
    for bad, culprit in 2 * [((noise(2, 3), noise(2)), "MatMul"), ((x, noise(3)), "Add")]:
        with pytest.raises(heft.Error, match=rf"\({culprit}\)"):
            session.run(None, dict(zip("xb", bad, strict=True)))
        assert_close(session.run(None, {"x": x, "b": noise(2)}), [x[:, ::-1] + noise(2)])


GROWING_LISTS = """
lists (int64 turns) => (seq(int64) all, seq(int64) forked, seq(int64) queue) {
    none = SequenceEmpty<dtype = 7>()
    twenty = Constant<value = int64[20] {0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}>()
    start = SplitToSequence<keepdims = 0>(twenty)
    zero = Constant<value_int = 0>()
    all, forked, queue = Loop<
        body = turn (int64 i, bool on, seq(int64) a, seq(int64) b, seq(int64) c)
        => (bool again, seq(int64) longer, seq(int64) other, seq(int64) moved) {
        again = Identity(on)
        longer = SequenceInsert(a, i)
        negative = Neg(i)
        other = SequenceInsert(a, negative)
        shorter = SequenceErase(c, zero)
        moved = SequenceInsert(shorter, i)
    }>(turns, "", none, none, start)
}
"""


def test_lists_that_share_their_start_keep_their_own_ends():
    session = open_heft(parse(GROWING_LISTS))
    for turns in [300, 1, 9, 300, 64]:
        longest, forked, queue = session.run(None, {"turns": np.array(turns)})
        assert longest == list(range(turns))
        assert forked == [*range(turns - 1), 1 - turns]
        assert queue == [*[0] * 20, *range(turns)][-20:]
