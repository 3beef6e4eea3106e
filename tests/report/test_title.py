"""`--title`: given, stored, or a default."""

import pytest

from skin_tf.cli.flags import parse
from skin_tf.errors import UserError
from skin_tf.storage.run_folder import RunFolder
from skin_tf.storage.title import store_title


@pytest.mark.parametrize(
    ("flags", "title"),
    [
        ([], "label (registry)"),
        (["--label_column=t_stage"], "t_stage (registry)"),
        (["--label_columns=a,b"], "a, b (registry)"),
        (["--fields=a,b:number,c,d,e:date"], "a, b, c and 2 more (registry)"),
        (["--title= T stage\nof Ménière \udc00"], "T stage of Ménière ?"),
    ],
)
def test_the_default_names_the_columns_and_the_folder(tmp_path, flags, title):
    assert parse([f"--output_dir={tmp_path}/registry/", *flags]).title == title


def test_a_stored_title_stays_until_another_is_given(tmp_path):
    def after(*flags):
        store_title(RunFolder(tmp_path), parse([f"--output_dir={tmp_path}", *flags]).settings)
        return parse(["--stage=review", f"--output_dir={tmp_path}"]).title

    assert after("--title=T stage") == after() == "T stage"
    assert after("--title=Grade") == "Grade"
    assert after("--title=") == f"label ({tmp_path.name})"


def test_a_title_must_fit_a_heading():
    with pytest.raises(UserError, match="121 characters"):
        parse(["--title=" + "a" * 121])
