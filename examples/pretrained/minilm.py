"""The Gramian of 32 per-sample gradients of the sentence encoder all-MiniLM-L6-v2.

    minilm.py           fetches sentence-transformers/all-MiniLM-L6-v2, which needs huggingface_hub
    minilm.py FOLDER    reads FOLDER/model.safetensors and FOLDER/vocab.txt

Each sentence's loss is its cosine distance from a paraphrase's embedding, which is held fixed.
"""

import itertools
import sys
from pathlib import Path
from typing import Any

from common import Weights, describe, load_weights, model_file

import jacana as jc
from jacana import nn

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS, HEADS, PADDING = 6, 12, 0


def linear(w: Weights, name: str, x: Any) -> Any:
    return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]


def normalize(w: Weights, name: str, x: Any) -> Any:
    return nn.layer_norm(x, w[f"{name}.LayerNorm.weight"], w[f"{name}.LayerNorm.bias"], eps=1e-12)


def attend(w: Weights, name: str, x: Any, is_word: Any) -> Any:
    query, key, value = (
        jc.moveaxis(jc.reshape(linear(w, f"{name}.{part}", x), (*x.shape[:2], HEADS, -1)), 2, 1)
        for part in ("query", "key", "value")
    )
    heads = nn.scaled_dot_product_attention(query, key, value, is_word[:, None, None, :])
    return jc.reshape(jc.moveaxis(heads, 1, 2), x.shape)


def layer(w: Weights, name: str, x: Any, is_word: Any) -> Any:
    attended = attend(w, f"{name}.attention.self", x, is_word)
    x = normalize(w, f"{name}.attention.output", x + linear(w, f"{name}.attention.output.dense", attended))
    hidden = nn.gelu(linear(w, f"{name}.intermediate.dense", x))
    return normalize(w, f"{name}.output", x + linear(w, f"{name}.output.dense", hidden))


def embed(w: Weights, tokens: Any) -> Any:
    """A unit vector for each row of tokens."""
    is_word = tokens != PADDING
    x = nn.embedding(tokens, w["embeddings.word_embeddings.weight"], PADDING)
    x = x + w["embeddings.token_type_embeddings.weight"][0]
    x = normalize(w, "embeddings", x + w["embeddings.position_embeddings.weight"][: tokens.shape[1]])
    for i in range(LAYERS):
        x = layer(w, f"encoder.layer.{i}", x, is_word)
    total = jc.sum(jc.where(is_word[..., None], x, 0), axis=1)
    return total / jc.linalg.vector_norm(total, axis=1, keepdims=True)


def gramian(w: Weights, tokens: Any, targets: Any) -> Any:
    with jc.Tape() as tape:
        losses = 1 - jc.sum(embed(w, tokens) * targets, axis=1)
    return jc.jd.gramian(tape, losses)


def tokenize(vocabulary: list[str], sentences: list[str]) -> Any:
    """Only for words that the vocabulary has whole. The `tokenizers` package handles any text."""
    rows = [[vocabulary.index(word) for word in ["[CLS]", *text.split(), "[SEP]"]] for text in sentences]
    return jc.asarray([row + [PADDING] * (max(map(len, rows)) - len(row)) for row in rows])


def main(folder: str | None = None) -> None:
    w = load_weights(MODEL, folder)
    vocabulary = Path(model_file(MODEL, "vocab.txt", folder)).read_text(encoding="utf-8").split("\n")
    who = [
        ("a child", "a kid"),
        ("the doctor", "a physician"),
        ("my dog", "our puppy"),
        ("a crowd", "people"),
    ]
    what = [("ran", "jogged"), ("slept", "took a nap"), ("ate", "had a meal"), ("waited", "stood still")]
    where = [("by the sea", "on the coast"), ("at home", "in the house")]
    pairs = [
        [" ".join(words) for words in zip(*parts, strict=True)]
        for parts in itertools.product(who, what, where)
    ]
    sentences, paraphrases = (tokenize(vocabulary, list(side)) for side in zip(*pairs, strict=True))
    describe(jc.jit(gramian)(w, sentences, embed(w, paraphrases)))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:2])
    except (ValueError, OSError) as error:
        sys.exit(f"minilm: {error}")
