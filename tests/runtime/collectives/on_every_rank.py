"""Checks that every rank runs. Each makes all ranks' data, and so knows what one process would get."""

import copy
import os
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jacana as jc
from jacana import distribute as dist

RANK, SIZE = dist.rank(), dist.size()
FOLDER = Path(sys.argv[1])
DTYPES = ["bool", "float16", ml_dtypes.bfloat16, "float32", "float64"]
DTYPES += ["complex64", "complex128", *(f"{sign}int{bits}" for sign in ["", "u"] for bits in [8, 16, 32, 64])]
FORMS = [lambda f: f, jc.jit]


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape)


def close(got, wanted, tolerance=1e-11):
    assert np.shape(got) == np.shape(wanted)
    assert_allclose(np.asarray(got), np.asarray(wanted), rtol=tolerance, atol=tolerance)


def same_everywhere(t):
    assert len({part.tobytes() for part in np.asarray(dist.all_gather(t))}) == 1


def own_rows(array):
    return np.array_split(array, SIZE)[RANK]


def sent_by(action):
    before = dist.traffic()
    action()
    return {name: count - before[name] for name, count in dist.traffic().items()}


def check_every_dtype():
    for dtype in map(np.dtype, DTYPES):
        for shape in [(), (0, 2), (2, 3), (40_001,)]:
            parts = np.random.default_rng(1).integers(0, 4, (SIZE, *shape)).astype(dtype)
            parts = parts * dtype.type(1 + 2j) if dtype.kind == "c" else parts
            x = jc.asarray(parts[RANK])
            cases = [(dist.all_gather(x), parts), (dist.broadcast(x, SIZE - 1), parts[-1])]
            folds = {"sum": np.add, "prod": np.multiply}
            folds |= {} if dtype.kind == "c" else {"min": np.minimum, "max": np.maximum}
            cases += [(dist.all_reduce(x, op), f.reduce(parts, dtype=dtype)) for op, f in folds.items()]
            for got, wanted in cases:
                assert (got.dtype, got.shape) == (x.dtype, np.shape(wanted))
                assert np.asarray(got).tobytes() == np.asarray(wanted).tobytes(), (dtype, shape)
            mean = np.asarray(dist.all_reduce(x, "mean"))
            assert mean.dtype == (np.float64 if dtype.kind in "biu" else dtype)
            close(mean.astype(complex), parts.astype(complex).mean(0), 1e-2 if dtype.itemsize == 2 else 1e-6)
    assert np.isnan(dist.all_reduce(np.nan if RANK == SIZE - 1 else 1.0, "max").item())
    assert dist.all_reduce(jc.asarray(60_000, dtype=jc.float16), "mean").item() == 60_000
    assert dist.all_reduce([0.1, 1.7e308], "mean").tolist() == [0.1, 1.7e308]


def check_derivatives():
    """A gradient is that of the sum of all ranks' losses."""
    pairs = [
        (dist.all_reduce, lambda all_: jc.sum(all_, axis=0)),
        (lambda x: dist.all_reduce(x, "mean"), lambda all_: jc.mean(all_, axis=0)),
        (lambda x: dist.all_reduce(x, "prod"), lambda all_: jc.prod(all_, axis=0)),
        (lambda x: dist.all_reduce(x, "max"), lambda all_: jc.max(all_, axis=0)),
        (dist.all_gather, lambda all_: all_),
        (lambda x: dist.broadcast(x, SIZE - 1), lambda all_: all_[-1]),
    ]
    for n in [3, 9001]:
        parts, tangents = normal(2, SIZE, n), normal(3, SIZE, n)
        for shared, whole in pairs:
            slope = jc.grad(lambda x, f=shared: jc.sum(jc.sin((RANK + 1) * f(x))))
            wanted = jc.grad(lambda x, f=whole: sum(jc.sum(jc.sin((r + 1) * f(x))) for r in range(SIZE)))
            for form in FORMS:
                close(form(slope)(parts[RANK]), wanted(parts)[RANK])
            close(
                jc.jvp(slope, [parts[RANK]], [tangents[RANK]])[1],
                jc.jvp(wanted, [parts], [tangents])[1][RANK],
            )
            batch = np.stack([parts, tangents])
            close(jc.vmap(shared)(batch[:, RANK]), jc.vmap(whole)(batch))

    def ignored_by_the_others(x):
        total = dist.all_reduce(x)
        return jc.sum(total * total if RANK == 0 else x)

    parts = normal(4, SIZE, 3)
    for form in FORMS:
        close(form(jc.grad(ignored_by_the_others))(parts[RANK]), 2 * parts.sum(0) + (RANK > 0))


def check_control_flow():
    def steps(x, total):
        carry, _ = jc.scan(lambda c, _: (jc.sin(c + total(c)), None), x, None, length=3)
        carry = jc.cond(jc.asarray(True), lambda c: c * total(c), lambda c: c, carry)
        return jc.sum(jc.checkpoint(lambda c: jc.cos(c * total(c)))(carry))

    parts = normal(5, SIZE, 4)
    wanted = jc.grad(lambda x: steps(x, lambda c: jc.sum(c, axis=0)))(parts)[RANK]
    for form in FORMS:
        close(form(jc.grad(lambda x: steps(x, dist.all_reduce)))(parts[RANK]), wanted)
    count = jc.while_loop(lambda i: dist.all_reduce(i < RANK + 2, "max"), lambda i: i + 1, jc.asarray(0))
    assert count.item() == SIZE + 1


def check_nothing_is_dropped_or_merged():
    def f(x):
        results = [dist.all_reduce(x), dist.all_reduce(x), dist.broadcast(jc.ones(2)), dist.all_gather(x)]
        return results[RANK] if RANK > 0 else results[::-1]

    for form in FORMS:
        g = form(f)
        for _ in range(2):
            assert sent_by(lambda g=g: g(jc.ones(3)))["exchanges"] == (4 if SIZE > 1 else 0)
    total = dist.all_reduce(jc.ones(2))
    assert RANK > 0 or total.tolist() == [SIZE, SIZE]


def check_ranks_agree_on_chunks():
    parts = normal(6, SIZE, 40)
    limit, jc.config.memory_limit = jc.config.memory_limit, [1 << 30, 6000, 20_000][RANK]
    for form in FORMS:
        got = form(jc.jacobian(lambda x: jc.sin(dist.all_reduce(x * x))))(parts[RANK])
        close(got, np.diag(SIZE * np.cos((parts**2).sum(0)) * 2 * parts[RANK]))
    jc.config.memory_limit = limit


def check_disagreements():
    with pytest.raises(ValueError, match="root is 5"):
        dist.broadcast(1.0, 5)
    with pytest.raises(ValueError, match="'median' is unknown"):
        dist.all_reduce(1.0, "median")
    with pytest.raises(TypeError, match="all_reduce"):
        dist.all_reduce(1j, "max")
    if SIZE == 1:
        return
    odd = RANK == SIZE - 1
    for form in FORMS:
        for collective in [dist.all_reduce, dist.all_gather, dist.broadcast]:
            with pytest.raises(ValueError, match=rf"float64\(2, 3\), but rank {SIZE - 1} .*float64\(3, 2\)"):
                form(collective)(jc.ones((3, 2) if odd else (2, 3)))
            with pytest.raises(ValueError, match=r"float32\(4,?\).*int32\(4,?\)"):
                form(collective)(jc.ones(4, dtype=jc.int32 if odd else jc.float32))
    with pytest.raises(ValueError, match=r"\(1,?\).*\(100000,?\)"):
        dist.all_reduce(jc.ones(100_000 if odd else 1))
    with pytest.raises(ValueError, match=r"root 0.*root 1"):
        dist.broadcast(1.0, int(odd))
    with pytest.raises(ValueError, match=r"all_reduce.*all_gather"):
        (dist.all_gather if odd else dist.all_reduce)(1.0)
    assert dist.all_reduce(1).item() == SIZE


def check_mirrored_updates():
    start, values = 1 + normal(7, 4, 2) ** 2, (1 + normal(8, SIZE, 4, 2) ** 2).astype(np.float16)
    # Rank 1 has no index, and the others share one.
    indices = [np.array(some, np.int32) for some in [[3, 0, 3], [], [-1, 1]][:SIZE]]
    rows = [part[: len(some)] for part, some in zip(values, indices, strict=True)]
    mean = values.astype(np.float32).mean(0)
    cases = {name: ([values[RANK]], [mean]) for name in ["assign", "assign_add", "assign_sub"]}
    for name in ["update", "add", "sub", "mul", "div", "min", "max"]:
        cases[f"scatter_{name}"] = ([indices[RANK], rows[RANK]], [np.concat(indices), np.concat(rows)])
    for name, (own, whole) in cases.items():
        for form in FORMS:
            for autocast in [False, True]:
                v = dist.MirroredVariable(start + RANK, dtype=jc.float32, autocast=autocast)
                plain = jc.Variable(start, dtype=jc.float32)

                def update(*arguments, v=v, name=name):
                    returned = getattr(v, name)(*arguments)
                    assert returned is v
                    return returned, returned * 1

                with jc.autocast(jc.float16):
                    returned, read = form(update)(*own)
                    assert returned is v
                    assert read.dtype == v.dtype == (jc.float16 if autocast else jc.float32)
                close(v.value(), getattr(plain, name)(*whole).value(), 1e-6)
                close(read, v.value(), 1e-3)
                same_everywhere(v)


def check_mirrored_kinds():
    assert dist.MirroredVariable(0.0, "sum").assign_add(RANK + 1).value().item() == SIZE * (SIZE + 1) / 2
    assert dist.MirroredVariable(0.0, aggregation="first").assign(RANK + 5).value().item() == 5
    assert dist.MirroredVariable(0).assign(2**63 - 1 - RANK).value().item() == 2**63 - 1 - SIZE // 2
    assert dist.MirroredVariable(False).assign(True).value().item() is True
    v = dist.MirroredVariable(jc.zeros(3), "sum")
    assert isinstance(v, jc.Variable) and repr(v).startswith("MirroredVariable(")
    twin = copy.deepcopy(v)
    assert (type(twin), twin.aggregation) == (dist.MirroredVariable, "sum")
    with pytest.raises(ValueError, match="'all' is unknown"):
        dist.MirroredVariable(0.0, "all")
    for form in FORMS:
        with pytest.raises(IndexError, match="index 7"):
            form(lambda i: v.scatter_add(i, 1.0))(jc.asarray([7 if RANK == 0 else 1]))
    assert v.value().tolist() == [0, 0, 0]
    add_ones = jc.jit(lambda i: v.scatter_add(i, 1.0))
    for count in [1, 2]:
        add_ones(jc.zeros(count if RANK == 0 else 1, dtype=jc.int64))
    v.scatter_update([] if RANK > 0 else [2], 4.0)
    assert v.value().tolist() == [2 * SIZE + 1, 0, 4]


def model(kind):
    return [kind(normal(9, 3, 5)), kind(normal(10, 5))]


def losses_of(params, data):
    return jc.square(jc.tanh(data[:, :3] @ params[0]) @ params[1] - data[:, 3])


def trainer(params, form):
    optimizer, scale = jc.optim.AdamW(params, lr=0.05), jc.optim.LossScale(growth_interval=2)

    def step(data):
        optimizer.zero_grad()
        with jc.Tape() as tape:
            loss = scale.scale(jc.mean(losses_of(params, data)))
        params[0].grad, params[1].grad = tape.gradient(loss, params[:2])
        scale.unscale(params)
        return scale.step(optimizer)

    return form(step), {"model": params, "optimizer": optimizer, "scale": scale}


def check_data_parallel_training():
    batches = normal(11, 5, 6, 4)
    batches[2, -1, 3] = np.inf
    for form in FORMS:
        # The last Variable never has a gradient, so not even weight decay may move it.
        ours, theirs = ([*model(kind), kind(jc.ones(2))] for kind in [dist.MirroredVariable, jc.Variable])
        (step, state), (alone, wanted) = trainer(ours, form), trainer(theirs, form)
        for i, batch in enumerate(batches):
            assert step(jc.asarray(own_rows(batch))).item() == alone(jc.asarray(batch)).item() == (i != 2)
            assert state["scale"].value.item() == wanted["scale"].value.item()
        for v, plain in zip(ours, theirs, strict=True):
            close(v.value(), plain.value())
            same_everywhere(v)


def check_steps_when_ranks_differ():
    v, local = dist.MirroredVariable(0.0), jc.Variable(0.0)
    optimizer = jc.optim.SGD([v, local], lr=1.0 + RANK)
    v.grad = SIZE if RANK == SIZE - 1 else None
    assert optimizer.step().item() and v.value().item() == -1
    local.grad = np.nan if RANK == 0 else 1
    assert not optimizer.step().item() and v.value().item() == -1


def check_nothing_is_sent_that_came_from_a_bad_index():
    v = dist.MirroredVariable(jc.zeros(3))
    optimizer = jc.optim.SGD([v], lr=1.0)

    def step(i):
        with jc.Tape() as tape:
            loss = jc.sum(v[i])
        v.grad = tape.gradient(loss, v)
        optimizer.step()

    for form in FORMS:
        v.assign(0)
        if RANK == SIZE - 1:
            with pytest.raises(IndexError, match="index 7"):
                form(step)(jc.asarray([7]))
        form(step)(jc.asarray([0]))
        assert v.value().tolist() == [-1, 0, 0]


def check_buckets():
    sizes = [100] * 50 + [600_000, 7]
    params = [dist.MirroredVariable(jc.zeros(n)) for n in sizes] + [
        jc.Variable(jc.zeros(2, dtype=jc.float16))
    ]
    for i, v in enumerate(params):
        v.grad = jc.full_like(v, i + RANK)
    # Two exchanges for a large bucket, and one for a small one.
    wanted = 2 + 2 + 1 + 1 if SIZE > 1 else 0
    assert sent_by(lambda: dist.average_gradients(params))["exchanges"] == wanted
    for i, v in enumerate(params):
        assert_array_equal(v.grad, np.full(v.shape, i + (SIZE - 1) / 2))


AGGREGATORS = [
    *[jc.jd.UPGrad, jc.jd.MGDA, jc.jd.Mean, jc.jd.Sum, jc.jd.ConFIG, jc.jd.ExcessMTL],
    *[lambda kind=kind: kind(seed=3) for kind in [jc.jd.PCGrad, jc.jd.GradVac, jc.jd.Random, jc.jd.GradDrop]],
    lambda: jc.jd.GradDrop(f=lambda p: p * jc.max(p), seed=1),
    lambda: jc.jd.TrimmedMean(1),
    lambda: lambda matrix: matrix[0] * jc.sum(matrix),
]


def compare_descent(make, rows, parts, form):
    whole = np.concat(parts) if rows == "concat" else np.mean(parts, axis=0)
    cut = whole.shape[1] // 2

    def stepper(kind, jac_to_grad):
        params, aggregator = [kind(jc.zeros(cut)), kind(jc.zeros(whole.shape[1] - cut))], make()

        def step(matrix):
            params[0].jac, params[1].jac = matrix[:, :cut], matrix[:, cut:]
            weights = jac_to_grad(params, aggregator)
            assert params[0].jac is None
            return jc.concat([v.grad for v in params] + ([] if weights is None else [weights]))

        return form(step)

    ours = stepper(dist.MirroredVariable, lambda *given: dist.jac_to_grad(*given, rows=rows))
    theirs = stepper(jc.Variable, jc.jd.jac_to_grad)
    for _ in range(2):
        got = ours(parts[RANK])
        close(got, theirs(whole), 1e-9)
        same_everywhere(got)


def check_jacobian_descent():
    uneven = [normal(12 + r, count, 11) for r, count in enumerate([4, 0, 1][:SIZE])]
    for make in AGGREGATORS:
        compare_descent(make, "concat", uneven, jc.jit)
        compare_descent(make, "mean", list(normal(13, SIZE, 3, 11)), FORMS[0])
        compare_descent(make, "concat", list(normal(14, SIZE, 3, 2)), FORMS[0])

    ours, theirs, data = model(dist.MirroredVariable), model(jc.Variable), normal(15, 2, 4)
    for params, batch in [(ours, own_rows(data)), (theirs, data)]:
        with jc.Tape() as tape:
            losses = losses_of(params, jc.asarray(batch))
        if len(batch) > 0:
            jc.jd.backward(tape, losses)
    dist.jac_to_grad(ours, jc.jd.Random(), retain_jac=True)
    same_everywhere(ours[0].grad)
    ours[0].grad = None
    dist.jac_to_grad(ours, jc.jd.UPGrad())
    jc.jd.jac_to_grad(theirs, jc.jd.UPGrad())
    close(ours[0].grad, theirs[0].grad)
    if SIZE > 1:
        ours[1].jac = jc.ones((1 + RANK, 5))
        with pytest.raises(ValueError, match=r"1 \+ 1.* rows.*2 \+ 2.* rows"):
            dist.jac_to_grad(ours[1:], jc.jd.UPGrad(), rows="mean")
        assert ours[1].jac is not None


def check_a_batch_that_changes_one_share():
    v = dist.MirroredVariable(jc.zeros(2))

    @jc.jit
    def weights(rows, total):
        v.jac = rows
        return dist.jac_to_grad([v], jc.jd.Mean())

    for total in [7, 6, 7]:
        close(weights(own_rows(np.ones((total, 2))), total), np.full(total, 1 / total))


def check_bytes_per_step():
    """The formulas of docs/distributed.md, summed over the ranks."""
    n, m, s, others = 60_000, 4, 4, SIZE - 1
    v = dist.MirroredVariable(jc.zeros(n, dtype=jc.float32))
    optimizer = jc.optim.SGD([v], lr=0.1)

    def total(action):
        v.jac = normal(RANK, m, n).astype(np.float32)
        return dist.all_reduce(sent_by(action)["bytes_sent"]).item()

    for rows, all_rows, counting in [("concat", m * SIZE, 8), ("mean", m, 0)]:
        small = SIZE * (all_rows**2 * s + counting) + all_rows * s
        sent = total(lambda rows=rows: dist.jac_to_grad([v], jc.jd.UPGrad(), rows=rows))
        assert sent == others * ((m + 1) * n * s + small)
    vote = SIZE * 8 * (1 + 6)
    for form in FORMS:
        step, common, start = form(optimizer.step), np.asarray(v.grad), np.asarray(v)
        assert total(step) == others * vote
        close(v.value(), start - 0.1 * common, 1e-6)
        # One bit of one element, and then the order alone.
        for differing in [np.append(common[:-1], np.nextafter(common[-1], np.float32(9))), common[::-1]]:
            v.grad = differing if RANK == 0 else common
            assert total(step) == others * (2 * n * s + vote)
            same_everywhere(v)
        v.grad = common

    v.jac = normal(RANK, 32, n).astype(np.float32)
    jc.reset_stats()
    dist.jac_to_grad([v], jc.jd.UPGrad())
    assert SIZE < 3 or jc.stats()["peak_bytes"] < SIZE * 32 * n * s


def check_shared_jacobians():
    for m, n in [(7, 5), (1, 2), (2, 1), (0, 3), (40, 50)]:
        a, x = normal(16, m, n), normal(17, n)
        wanted = np.cos(a @ x)[:, None] * a
        for how in [{}, {"mode": "forward", "chunk_size": 3}, {"mode": "reverse"}, {"vectorize": False}]:
            for form in FORMS:
                close(form(dist.jacobian(lambda x, a=a: jc.sin(a @ x), **how))(x), wanted)

    def f(p, unused):
        return {"y": jc.astype(p["a"] * jc.sum(p["b"] ** 3), jc.float64)}, p["a"]

    p = {"a": jc.asarray(normal(18, 2, 2), dtype=jc.float32), "b": jc.asarray(normal(19, 2))}
    got, wanted = (kind(f, (0, 1), has_aux=True)(p, 1.0)[0]["y"] for kind in [dist.jacobian, jc.jacobian])
    assert got[0]["a"].dtype == jc.float32
    for ours, theirs in [(got[0]["a"], wanted[0]["a"]), (got[0]["b"], wanted[0]["b"]), (got[1], wanted[1])]:
        close(ours, theirs, 1e-6)
    x = normal(20, 2)
    close(jc.jvp(dist.jacobian(jc.sin), [x], [np.ones(2)])[1], np.diag(-np.sin(x)))
    if SIZE > 1:
        assert sent_by(lambda: dist.jacobian(jc.sin)(jc.ones(6)))["bytes_sent"] == (SIZE - 1) * 36 * 8 // SIZE
        with pytest.raises(ValueError, match="through a collective"):
            dist.jacobian(dist.all_reduce)(x)


def check_least_squares():
    t = np.linspace(0, 4, 60)
    data = np.stack([t, 3 * np.exp(-0.7 * t) + 0.5 + 0.05 * normal(21, 60)], axis=1)
    own = np.split(data, [58, 58][: SIZE - 1])[RANK]

    def residuals(b, rows):
        return b[0] * jc.exp(-b[1] * rows[:, 0]) + b[2] - rows[:, 1]

    for how in [{}, {"loss": "huber", "f_scale": 0.03}, {"bounds": (0.0, [2.5, 9, 9])}, {"sparse": True}]:
        got = jc.least_squares(residuals, np.ones(3) + RANK, [own], distributed=True, **how)
        wanted = jc.least_squares(residuals, np.ones(3), [data], **how)
        assert got.converged and got.jacobian.shape == (len(own), 3)
        for name in ["x", "cost", "stderr"]:
            close(getattr(got, name), getattr(wanted, name), 1e-7)
            same_everywhere(getattr(got, name))
    gathering = jc.least_squares(lambda b: dist.all_gather(residuals(b, own_rows(data))), np.ones(3))
    close(gathering.x, wanted.x, 1e-7)
    for bad in [lambda b: jc.log(b - 2 * (RANK == SIZE - 1)), lambda b: jc.zeros(0) * b[0]]:
        with pytest.raises(ValueError, match=r"not finite|no residuals"):
            jc.least_squares(bad, np.ones(3), distributed=True)
    if SIZE > 1:
        with pytest.raises(ValueError, match="collective"):
            jc.sparse_jacobian(dist.all_reduce)(jc.ones(3))


def check_checkpoints():
    v = dist.MirroredVariable(jc.arange(3.0))
    jc.save_checkpoint(FOLDER / f"{RANK}.safetensors", {"v": v})
    v.assign(0)
    jc.load_checkpoint(FOLDER / "0.safetensors", {"v": v})
    assert v.value().tolist() == [0, 1, 2] and os.listdir(FOLDER) == ["0.safetensors"]
    v.assign(5)
    if SIZE > 1:
        with pytest.raises(ValueError, match=r"rank 1|1\.safetensors|2\.safetensors"):
            jc.load_checkpoint(FOLDER / f"{RANK}.safetensors", {"v": v})
    assert v.value().tolist() == [5, 5, 5]


def on_devices():
    """Run only by name, since it needs a GPU. The last rank keeps everything on the CPU."""
    device = "cpu" if RANK == SIZE - 1 else "cuda"
    for form in FORMS:
        places = [device, "cpu"]
        params = [dist.MirroredVariable(jc.full(3, RANK + 1.0, device=place)) for place in places]
        optimizer = jc.optim.SGD(params, lr=1.0)

        def step(x, params=params, optimizer=optimizer):
            for v in params:
                v.grad = x
            dist.average_gradients(params)
            params[0].jac = x[None]
            dist.jac_to_grad(params[:1], jc.jd.UPGrad())
            optimizer.step()
            params[0].assign_add(x).scatter_add([RANK], 1.0)
            return dist.all_reduce(x), params[1].grad

        total, mean = form(step)(jc.full(3, RANK + 1.0, device=device))
        assert [t.device for t in [total, mean, *params]] == places * 2
        middle = (SIZE + 1) / 2
        close(total, np.full(3, SIZE * middle))
        close(params[0].value(), 1 - middle + (np.arange(3) < SIZE), 1e-3)
        close(params[1].value(), np.full(3, 1 - middle))
        same_everywhere(params[0])

    # Only the last rank has rows, and the weights are constants on the host.
    v = dist.MirroredVariable(jc.zeros(3, device=device))
    v.jac = np.eye(3) if RANK == SIZE - 1 else None
    weights = dist.jac_to_grad([v], jc.jd.Constant([1.0, 2.0, 3.0]))
    assert [(t.device, t.tolist()) for t in [weights, v.grad]] == [(device, [1, 2, 3])] * 2


if __name__ == "__main__":
    for name in sys.argv[2:] or [name for name in globals() if name.startswith("check_")]:
        globals()[name]()
    sys.stdout.write(f"rank {RANK} of {SIZE} passed\n")
