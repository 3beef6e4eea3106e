from hypothesis import given, settings
from hypothesis import strategies as st

from skin_tf.report.passages import Run, cut_into_runs
from skin_tf.results.records import Evidence, Prediction, Segment


def prediction(segments=(), windows=(), truncated=False):
    evidence = [Evidence(start, end, "", 0.5) for start, end in windows]
    segments = [Segment(*each) for each in segments]
    return Prediction("x", "a", None, {"a": 1.0}, 1.0, evidence, 5, truncated, True, segments)


def test_overlapping_windows_and_a_cut_end_by_hand():
    runs = cut_into_runs("aa bb cc dd", prediction([(0, 2, 0.25), (3, 8, 0.75)], [(3, 8), (0, 5)], True))
    assert runs == [
        Run("aa", 0.25, [1], False),
        Run(" ", None, [1], False),
        Run("bb", 0.75, [0, 1], False),
        Run(" cc", 0.75, [0], False),
        Run(" dd", None, [], True),
    ]


def test_only_words_that_a_truncated_document_lost_are_unseen():
    text, segments = "aa\r\nbb cc dd", [(0, 2, 0.2), (4, 6, 0.3), (10, 12, 0.5)]

    def unseen(**fields):
        return [run.text for run in cut_into_runs(text, prediction(**fields)) if run.unseen]

    assert unseen(segments=segments, truncated=True) == [" cc "]
    assert unseen(segments=segments) == []
    assert unseen(truncated=True) == []


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.sampled_from("a \0\r\n😀\ud83d\ude00é"), max_size=20).map("".join),
    st.lists(st.lists(st.integers(0, 24), min_size=2, max_size=2).map(sorted), max_size=4),
)
def test_each_code_point_is_in_exactly_its_windows(text, windows):
    runs = cut_into_runs(text, prediction(windows=windows))
    shown = "".join(run.text for run in runs)
    assert [run.windows for run in runs for _ in run.text] == [
        [rank for rank, (start, end) in enumerate(windows) if start <= i < end] for i in range(len(text))
    ]
    assert all(old == new or old in "\0\r\ud83d\ude00" for old, new in zip(text, shown, strict=True))
    assert b"\0" not in shown.encode("utf-8")
