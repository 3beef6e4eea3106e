"""Cue files: the words that deny, hedge or set aside other words. `english_cues.ini` explains the format."""

import configparser
import functools
import itertools
import math
import re
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from skin_tf.errors import UserError

# A word's scopes are bits, in this order, which is part of the stored format.
SCOPES = ("denied", "hypothetical", "uncertain", "someone else", "past", "resolved", "background")
EVERY_SCOPE, GRAMMAR, _LISTS = "every scope", "grammar", "lists"
START, END = "\x02", "\x03"  # The tokens that `<start>` and `<end>` stand for.
MAX_PHRASES, MAX_FILE_BYTES = 200_000, 1_000_000

_KEYS = {
    **dict.fromkeys(SCOPES, ("before", "after", "word before", "word after", "headings", "ends")),
    EVERY_SCOPE: ("not cues", "ends", "headings"),
    GRAMMAR: ("and", "or", "statement", "filler", "endings", "language"),
}

Phrases = dict[tuple[str, str], list[str]]  # By section and key.


def read_cues(setting: str) -> tuple[str, ...]:
    """The checked text of each file that `--cues` names."""
    names = [setting] if Path(setting).is_file() else [name.strip() for name in setting.split(",")]
    texts = tuple(_read(name) for name in names if name != "none")
    phrases_of(texts)
    return texts


def _read(name: str) -> str:
    if name == "english":
        return resources.files(__package__).joinpath("english_cues.ini").read_text("utf-8")
    path = Path(name).expanduser()
    if not path.is_file():
        raise UserError(f"--cues names {name!r}, which is no file. Give english, none or a cue file.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{name} is over the limit of {MAX_FILE_BYTES:,} bytes for a cue file.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{name} is not UTF-8. Save the cue file as UTF-8.") from None


@functools.lru_cache(maxsize=4)
def phrases_of(texts: tuple[str, ...]) -> Phrases:
    """Every phrase that the files spell out. A later file adds to the earlier ones, and to their lists."""
    lines: Phrases = {}
    for section, key, value in itertools.chain.from_iterable(map(_entries, texts)):
        lines.setdefault((section, key), []).extend(filter(str.strip, value.splitlines()))
    lists = {"start": [START], "end": [END]}
    phrases: Phrases = {}
    room = MAX_PHRASES
    for (section, key), patterns in sorted(lines.items(), key=lambda item: item[0][0] != _LISTS):
        found: list[str] = []
        for pattern in patterns:
            slots = [_choices(slot, lists) for slot in pattern.split()]
            room -= math.prod(map(len, slots))
            if room < 0:
                raise UserError(f"--cues spells out more than {MAX_PHRASES:,} phrases, at {pattern!r}.")
            found += filter(None, (" ".join(filter(None, words)) for words in itertools.product(*slots)))
        if section == _LISTS:
            lists[key] = found
        else:
            phrases[section, key] = found
    return phrases


def _entries(text: str) -> Iterator[tuple[str, str, str]]:
    parser = configparser.ConfigParser(delimiters="=", comment_prefixes="#", interpolation=None)
    try:
        parser.read_string(text, "--cues")
    except configparser.Error as error:
        reason = " ".join(str(error).split())
        raise UserError(f"{reason} Indent each cue under a line such as `before =`.") from None
    for title in parser.sections():
        section = title.strip().lower()
        if section != _LISTS and section not in _KEYS:
            raise UserError(f"--cues has a section [{title}]. Use one of: {', '.join([_LISTS, *_KEYS])}.")
        for key, value in parser[title].items():
            if section != _LISTS and key not in _KEYS[section]:
                raise UserError(
                    f"--cues has {key!r} under [{title}]. Use one of: {', '.join(_KEYS[section])}."
                )
            yield section, key, value


def _choices(slot: str, lists: dict[str, list[str]]) -> list[str]:
    is_optional = slot.startswith("{") and slot.endswith("}")
    choices = [""] if is_optional else []
    for word in (slot[1:-1] if is_optional else slot).split("|"):
        if not re.fullmatch(r"<\w+>", word):
            choices.append(word)
        elif word[1:-1].lower() in lists:
            choices += lists[word[1:-1].lower()]
        else:
            raise UserError(f"--cues uses {word}, which is not defined earlier under [{_LISTS}].")
    return choices
