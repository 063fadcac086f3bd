"""Values that are made now and read much later."""

import jacana as jc
import numpy as np
import pytest


def test_unread_means_do_not_keep_every_batch():
    wrong = jc.sum(jc.take(jc.asarray(np.ones(250_000)), jc.asarray([250_000])))
    jc.reset_stats()
    means = [jc.mean(jc.asarray(np.full(250_000, float(i)))) for i in range(150)]
    assert jc.stats()["peak_bytes"] < 150 << 20  # 300 MB if they do
    assert [mean.item() for mean in means] == list(range(150))
    with pytest.raises(IndexError):
        wrong.item()


@pytest.mark.parametrize("order", ["backwards", "shuffled"])
def test_sums_along_a_chain_share_its_work_in_any_order(order):
    x = jc.asarray(np.zeros(1000))
    sums = []
    for _ in range(300):
        x = jc.abs(x) + 1
        sums.append(jc.sum(x))
    steps = np.arange(300)[::-1] if order == "backwards" else np.random.default_rng(0).permutation(300)
    operations = 0
    for step in steps:
        operations += jc.explain(sums[step], "graph").count("\n")
        assert sums[step].item() == 1000 * (step + 1)
    assert operations < 300 * 100  # 300 * 600 if each starts from the beginning
