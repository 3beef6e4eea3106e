import random

import pytest
import tensorflow as tf

from skin_tf.text import batching


def test_results_come_in_order_and_a_huge_text_travels_alone(monkeypatch):
    monkeypatch.setattr(batching, "CHUNK_DOCUMENTS", 5)
    batcher = batching.Batcher(
        lambda texts: {"size": tf.strings.length(texts)},
        lambda features: features | {"batch": tf.fill(tf.shape(features["size"]), tf.size(features["size"]))},
    )
    sizes = [3, 1_000_000, 0, 20_000, 7, 2, 1]
    results = list(batcher("x" * size for size in sizes))
    assert [each["size"] for each in results] == sizes
    assert [each["batch"] for each in results] == [4, 1, 4, 4, 4, 2, 2]


def sizes_batcher():
    return batching.Batcher(lambda texts: {"size": tf.strings.length(texts)}, lambda each: each, 3)


def test_several_cores_keep_the_order_and_read_one_chunk_ahead(monkeypatch):
    monkeypatch.setattr(batching, "CHUNK_DOCUMENTS", 10)
    monkeypatch.setattr(batching, "usable_cores", lambda: 4)
    sizes, taken = random.Random(0).choices(range(50), k=95), []
    results = sizes_batcher()(taken.append(size) or "x" * size for size in sizes)
    first = next(results)
    assert len(taken) == 20
    assert [each["size"] for each in (first, *results)] == sizes


def test_whole_chunks_are_answered_before_a_later_error_in_reading(monkeypatch):
    monkeypatch.setattr(batching, "CHUNK_DOCUMENTS", 2)

    def texts():
        yield from ("a", "bb", "ccc", "dddd", "e")
        raise OSError("The disk has gone.")

    answered = []
    with pytest.raises(OSError, match="disk"):
        answered.extend(each["size"] for each in sizes_batcher()(texts()))
    assert answered == [1, 2, 3, 4]
