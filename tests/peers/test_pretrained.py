"""The networks of examples/pretrained beside timm's and transformers'. Offline, these are skipped."""

import importlib
from pathlib import Path

import numpy as np
import pytest
import torch

import jacana as jc

RNG = np.random.default_rng(0)


@pytest.fixture
def load(monkeypatch):
    """From an example's name to its module, its weights and the file that they came from."""
    hub = pytest.importorskip("huggingface_hub")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples" / "pretrained")

    def loaded(name):
        example = importlib.import_module(name)
        try:
            hub.hf_hub_download(example.MODEL, "config.json")
            folder = Path(hub.hf_hub_download(example.MODEL, "model.safetensors")).parent
        except OSError as error:
            pytest.skip(f"{example.MODEL} cannot be fetched: {error}")
        return example, example.load_weights(example.MODEL, folder), folder

    return loaded


def gramian_of(losses, model):
    blocks = [torch.autograd.grad(loss, list(model.parameters()), retain_graph=True) for loss in losses]
    return [[sum(torch.sum(u * v).item() for u, v in zip(a, b, strict=True)) for b in blocks] for a in blocks]


def close(got, wanted):
    np.testing.assert_allclose(np.asarray(got), wanted, rtol=0, atol=1e-4 * np.abs(wanted).max())


def test_resnet18(load):
    timm = pytest.importorskip("timm")
    example, weights, folder = load("resnet18")
    model = timm.create_model("resnet18", checkpoint_path=folder / "model.safetensors").eval()
    images, labels = RNG.standard_normal((2, 3, 40, 36), np.float32), np.array([7, 999])
    logits = model(torch.asarray(images))
    close(example.logits(weights, jc.asarray(images)), logits.tolist())
    losses = torch.nn.functional.cross_entropy(logits, torch.asarray(labels), reduction="none")
    close(example.gramian(weights, jc.asarray(images), jc.asarray(labels)), gramian_of(losses, model))


def test_minilm(load):
    transformers = pytest.importorskip("transformers")
    example, weights, folder = load("minilm")
    model = transformers.BertModel.from_pretrained(folder, add_pooling_layer=False).eval()
    tokens = torch.asarray([[101, 1037, 2775, 1037, 102], [101, 1037, 102, 0, 0]])
    targets = RNG.standard_normal((2, 384), np.float32)
    states = model(tokens, attention_mask=tokens > 0).last_hidden_state
    embeddings = torch.nn.functional.normalize(torch.sum(states * (tokens > 0)[..., None], 1))
    close(example.embed(weights, jc.from_dlpack(tokens)), embeddings.tolist())
    losses = 1 - torch.sum(embeddings * torch.asarray(targets), 1)
    close(example.gramian(weights, jc.from_dlpack(tokens), jc.asarray(targets)), gramian_of(losses, model))
