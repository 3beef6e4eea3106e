"""A peer for forms: DistilBERT, trained on SQuAD, marks the answer to one question for each field.

It has seen no filled form. The questions are model-written, and were not tuned. A long report is read in
overlapping windows, and the best span of any is the answer. `peers.py` runs it.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

MODEL = "distilbert/distilbert-base-cased-distilled-squad"
QUESTIONS = {
    "cancer_type": "What type of cancer is it?",
    "t_stage": "What is the T stage?",
    "n_stage": "What is the N stage?",
    "m_stage": "What is the M stage?",
    "grade": "What is the histologic grade?",
    "laterality": "Which side is the tumor on?",
    "margin_status": "Are the margins involved?",
    "nodes_positive": "How many lymph nodes are positive?",
    "nodes_examined": "How many lymph nodes were examined?",
    "tumor_size_cm": "What is the size of the tumor?",
}
NUMBERS = ("nodes_positive", "nodes_examined", "tumor_size_cm")
_WINDOW, _OVERLAP, _LONGEST_ANSWER = 384, 64, 30
_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_VALUES = {word: value for value, word in enumerate(_WORDS.split())} | {"no": 0, "none": 0, "negative": 0}


def number_in(answer: str, field: str) -> float | None:
    """Reads a span kindly: "2/14" has both counts, and a size is the largest dimension, in cm."""
    tokens = re.findall(r"\d+(?:\.\d+)?|[a-z]+", answer.lower())
    numbers = [
        _VALUES[each] if each.isalpha() else float(each)
        for each in tokens
        if each in _VALUES or not each.isalpha()
    ]
    if not numbers:
        return None
    if field == "tumor_size_cm":
        return max(numbers) / (10 if "mm" in tokens else 1)
    return numbers[0] if field == "nodes_positive" else max(numbers[:2])


def filler(in_int8: Callable[[Any], Callable[..., Any]]) -> Callable[..., list[dict]]:
    import torch
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    run = in_int8(AutoModelForQuestionAnswering.from_pretrained(MODEL).eval())

    def answer(question: str, text: str, tokens: Any) -> str:
        asked, best = tokenizer(question).input_ids, (-np.inf, "")
        room = _WINDOW - len(asked) - 1
        for first in range(0, max(len(tokens.input_ids) - _OVERLAP, 1), room - _OVERLAP):
            ids = [*asked, *tokens.input_ids[first : first + room], tokenizer.sep_token_id]
            starts, ends = (each[0, len(asked) : -1] for each in run(torch.tensor([ids])))
            gaps = np.arange(len(ends)) - np.arange(len(starts))[:, None]
            scores = np.where((gaps >= 0) & (gaps < _LONGEST_ANSWER), starts[:, None] + ends, -np.inf)
            start, end = np.add(np.unravel_index(scores.argmax(), scores.shape), first)
            best = max(
                best, (scores.max(), text[tokens.offset_mapping[start][0] : tokens.offset_mapping[end][1]])
            )
        return best[1]

    def fill(text: str, fields: list[str]) -> dict:
        tokens = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        spans = {field: answer(QUESTIONS[field], text, tokens) for field in fields}
        return {field: number_in(span, field) if field in NUMBERS else span for field, span in spans.items()}

    return lambda texts, fields=tuple(QUESTIONS): [fill(text, fields) for text in texts]
