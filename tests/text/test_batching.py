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
