"""Limits that stop a damaged or hostile file before it takes the machine's memory."""

from skin_tf.errors import UserError

MAX_DOCUMENT_CHARACTERS = 5_000_000
MAX_NOTES = 10_000  # Of one patient.
MAX_CASE_CHARACTERS = 50_000_000  # All of a patient's notes.
MAX_JSON_CHARACTERS = 256_000_000  # An array is held in memory; JSON Lines are not.
MAX_ROW_CHARACTERS = 64_000_000  # JSON may spell one character with twelve.
MAX_ROW_COMMAS = 6_000_000  # Each may begin a value, which costs far more memory than a character.
MAX_EMPTY_ROWS = 1_100_000  # In a run. A whole Excel sheet has 1,048,576 rows.
EXCEL_CELL_CHARACTERS = 32_767
MAX_NESTING = 100
MAX_CLASSES = 1_000
MAX_LABEL_CHARACTERS = 300

# Prose packs about 5 to 1. Judging by the ratio lets an archive of any size through.
MAX_PACKING_RATIO = 200
STREAMED_ALLOWANCE = 2**30  # Any file may unpack to this much, whatever its ratio.
IN_MEMORY_ALLOWANCE = 2**28  # The same for parts that are unpacked whole.
BYTES_PER_ROW = 64  # Added to the unpacked size, since even an empty row takes time and memory.
MAX_WORD_BYTES = 2**24  # Of a Word document's XML, which is parsed into a tree many times as large.
MAX_WORKBOOK_BYTES = 2**31  # A workbook's texts are all held in memory.


def check_document_size(characters: int, where: str) -> None:
    if characters > MAX_DOCUMENT_CHARACTERS:
        raise UserError(
            f"{where}: the document is over the limit of {MAX_DOCUMENT_CHARACTERS:,} characters. "
            "Split it, or leave it out."
        )


def check_case_size(notes: int, characters: int, where: str) -> None:
    if notes > MAX_NOTES or characters > MAX_CASE_CHARACTERS:
        raise UserError(
            f"{where}: the case is over the limit of {MAX_NOTES:,} notes or {MAX_CASE_CHARACTERS:,} "
            "characters. Check that these are one patient's notes, and leave out the oldest."
        )


def check_json_size(characters: int, commas: int, source: object) -> None:
    if characters > MAX_JSON_CHARACTERS or commas > MAX_ROW_COMMAS:
        raise UserError(
            f"{source} is over the limit of {MAX_JSON_CHARACTERS:,} characters or {MAX_ROW_COMMAS:,} values "
            "for one JSON array. Write it as JSON Lines, one object a line, which may be of any size."
        )


def check_row_size(characters: int, commas: int, where: str) -> None:
    if characters > MAX_ROW_CHARACTERS or commas > MAX_ROW_COMMAS:
        raise UserError(
            f"{where}: the row is over the limit of {MAX_ROW_CHARACTERS:,} characters or "
            f"{MAX_ROW_COMMAS:,} values. Give each document a row of its own, with at most "
            f"{MAX_DOCUMENT_CHARACTERS:,} characters of text."
        )


def check_empty_rows(count: int, source: object) -> None:
    if count > MAX_EMPTY_ROWS:
        raise UserError(f"{source} is over the limit of {MAX_EMPTY_ROWS:,} empty rows in a run. Remove them.")


def check_unpacked_size(unpacked: int, packed: int, source: object, *, in_memory: bool = False) -> None:
    allowance = IN_MEMORY_ALLOWANCE if in_memory else STREAMED_ALLOWANCE
    if unpacked > max(allowance, MAX_PACKING_RATIO * packed):
        raise UserError(
            f"{source} is over the limit on unpacked size: more than {allowance // 2**20:,} MiB and "
            f"{MAX_PACKING_RATIO} times its packed size. If you trust it, give it as plain CSV or JSON Lines."
        )


def too_deep(where: str) -> UserError:
    return UserError(f"{where}: values are nested over the limit of {MAX_NESTING} levels. Flatten them.")
