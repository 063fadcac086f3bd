"""Only for a real GPU: PyTorch cannot run on the stand-in."""

import pytest

import jacana as jc


def test_pytorch_and_we_share_memory_both_ways():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    theirs = torch.arange(1 << 20, device="cuda", dtype=torch.float64).reshape(1024, 1024).T
    ours = jc.from_dlpack(theirs) * 2
    assert torch.equal(torch.from_dlpack(ours), theirs * 2)
