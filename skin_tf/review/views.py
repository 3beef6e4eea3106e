"""What the page is sent."""

from collections.abc import Callable
from typing import Any

from skin_tf.review.candidates import suits
from skin_tf.review.changes import changes, moved_marks
from skin_tf.review.codebook import Choice, Codebook
from skin_tf.review.drafts import Drafts
from skin_tf.review.records import Advice, Case, Decided, Decision, Dispute, Suggestion
from skin_tf.review.run_models import RunModels, StoredModel
from skin_tf.review.store import Store


def case_view(store: Store, number: int, advice: Advice, reviewer: str, *, disputed: bool) -> dict[str, Any]:
    """`decision` is the standing one, with its marks where they lie in the latest text."""
    case, codebook = store.case(number), store.codebook()
    decided = next(iter(store.decided(number)), None)
    dispute = advice.disputes.get(decided.decision.number) if decided and disputed else None
    settled = decided and decided.labelled and not decided.changed
    suggestion = None if case.held_out or settled else advice.suggestions.get(case.version)
    draft = Drafts(store).get(reviewer, case)
    return text_view(case) | {
        "held_out": case.held_out,
        "decision": decided and _standing(store, case, decided),
        "last": decided and decided.decisions[-1].number,
        "history": [
            vars(each) | {"earlier_text": each.version != case.version} for each in store.history(number)
        ],
        "suggestion": _suggestion(dispute.answer if dispute else suggestion, codebook),
        "disputed": dispute is not None,
        "awaited": not dispute.explained if dispute else not (case.held_out or settled or suggestion),
        "draft": draft and draft._asdict(),
        "revision": codebook.revision,
    }


def text_view(case: Case) -> dict[str, Any]:
    return {
        "number": case.number,
        "id": name_of(case.id),
        "text": case.text.encode(errors="replace").decode(),  # A lone surrogate becomes one `?`.
        "notes": [note._asdict() | {"id": name_of(note.id)} for note in case.notes],
        "columns": {name: name_of(value) for name, value in case.columns.items()},
    }


def label_view(label: Choice) -> dict[str, Any]:
    return {"id": label.id, "name": str(label.name), "descriptions": label.descriptions}


def _standing(store: Store, case: Case, decided: Decided) -> dict[str, Any]:
    decision, old = decided.decision, store.case_of(decided.decision) if decided.changed else case
    return summary(decided) | {
        "marks": moved_marks(decision.marks, old, case),
        "changes": changes(old, case)._asdict() if decided.changed else None,
    }


def summary(decided: Decided) -> dict[str, Any]:
    """A case's standing decision, under the name of whoever made it first."""
    decision, suggested = decided.decision, decided.first.suggested
    return vars(decision) | {
        "id": name_of(decided.id),
        "held_out": decided.held_out,
        "changed": decided.changed,
        "comment": decided.comment,
        "reviewer": decided.author.reviewer,
        "time": decided.author.time,
        "agreed_by": decided.agreed_by,
        "suggested": suggested,
        "corrected": decided.labelled
        and suggested is not None
        and _differs(decided.first, decision, suggested),
    }


def _differs(first: Decision, standing: Decision, suggested: list[int]) -> bool:
    """A label that was added after the suggestion is no correction of it."""
    return bool(standing.mistakes(suggested) & set(first.offered))


def dispute_list(decided: list[Decided], advice: Advice, codebook: Codebook) -> list[dict[str, Any]]:
    standing = {each.decision.number: each for each in decided}

    def row(each: Decided, dispute: Dispute) -> dict[str, Any]:
        return summary(each) | {"objection": _suggestion(dispute.answer, codebook), "doubt": dispute.doubt}

    return [row(standing[number], each) for number, each in advice.disputes.items() if number in standing]


def models_view(run: RunModels, view: Callable[[StoredModel | None], Any]) -> dict[str, Any]:
    return {
        "folder": str(run.folder.path),
        "occupant": run.occupant(),
        "unfinished": run.folder.work.exists(),
        "run": view(run.current()),
        "earlier": view(run.earlier()),
    }


def model_view(model: StoredModel | None, codebook: Codebook) -> dict[str, Any] | None:
    if model is None:
        return None
    names: dict[Any, Any] = codebook.names
    classes = list(zip(map(str, model.classes), model.labels, strict=True))
    return {
        "stored": model.taught_until,
        "trained_on": model.trained_on,
        "suits": suits(model, codebook),
        "renamed": [
            [name, str(names[label])]
            for name, label in classes
            if label in names and name != str(names[label])
        ],
        "lacks": [label for label in names if label not in model.labels],
    }


def _suggestion(suggestion: Suggestion | None, codebook: Codebook) -> dict[str, Any] | None:
    """One that names a label which has just been removed is left out."""
    if suggestion is None or not codebook.names.keys() >= set(suggestion.labels):
        return None
    return vars(suggestion)


def name_of(value: Any) -> str | None:
    """As text, since JavaScript would round a long number."""
    return None if value is None else str(value).encode(errors="replace").decode()
