"""Where a review is kept: beside the run folder, since that is handed over and a review holds whole notes."""

import filecmp
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from skin_tf.errors import UserError
from skin_tf.files import atomic_path, make_folder
from skin_tf.review.database import FILE_NAME, Database

_LOCK = ".review.lock"


def review_folder(run_folder: Path, given: str | None = None) -> Path:
    run = run_folder.resolve()
    if given is None and run.is_mount():  # In a container, a folder beside a volume would be lost with it.
        raise UserError(
            f"{run_folder} is the top of a disk, so the review cannot go beside it. "
            "Give --review_dir, or an --output_dir one level down."
        )
    folder = run.with_name(f"{run.name}.review") if given is None else Path(given).expanduser().resolve()
    if folder.is_relative_to(run):
        raise UserError("--review_dir holds patients' notes, so it must lie outside --output_dir.")
    return folder


def has_review(folder: Path, run_folder: Path) -> bool:
    return (folder / FILE_NAME).exists() or (run_folder / FILE_NAME).exists()


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    make_folder(folder)
    try:
        held = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(
            f"The review in {folder} is open already. Any number of people can use the address it printed."
        ) from None
    with held:
        yield


def move_out_of(run_folder: Path, folder: Path) -> bool:
    """Takes over a review that lies in the run folder, as version 1 did. Returns whether there was one."""
    old, new = Database(run_folder), Database(folder)
    if not old.path.exists():
        return False
    with alone_in(run_folder):
        with old.reading() as connection:  # This also rolls back what a killed process left half done.
            old.version(connection)
        if not new.path.exists():
            with atomic_path(new.path) as partial:
                shutil.copyfile(old.path, partial)
        elif not filecmp.cmp(old.path, new.path, shallow=False):
            raise UserError(f"There are two reviews, {old.path} and {new.path}. Move one of them away.")
        old.path.unlink()
    (run_folder / _LOCK).unlink(missing_ok=True)
    return True
