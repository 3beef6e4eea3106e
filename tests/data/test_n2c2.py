import pytest

from skin_tf.data import ReadOptions, load_splits, read_documents
from skin_tf.errors import UserError


def load(train, dev, **options):
    return load_splits(
        str(train), str(dev), None, ReadOptions(**options), dev_fraction=0.1, test_fraction=0, seed=0
    )


def judgments(source, disease, **by_id):
    docs = "".join(f'<doc id="{name}" judgment="{value}"/>' for name, value in by_id.items())
    return f'<diseases source="{source}"><disease name="{disease}">{docs}</disease></diseases>'


@pytest.fixture
def folder(tmp_path):
    for name, ids in {"train1": "ab", "train2": "c", "dev": "d"}.items():
        docs = "".join(f'<doc id="{id}"><text>note {id}</text></doc>' for id in ids)
        (tmp_path / f"{name}.xml").write_text(f"<root><docs>{docs}</docs></root>")
    first = judgments("intuitive", "Gout", a="Y", b="N", c="Q") + judgments("textual", "Gout", a="U", d="Y")
    second = judgments("intuitive", "Asthma", b="Y", d="N") + judgments("textual", "Asthma", c="Y")
    (tmp_path / "labels1.xml").write_text(f"<diseaseset>{first}</diseaseset>")
    (tmp_path / "labels2.xml").write_text(f"<diseaseset>{second}</diseaseset>")
    return tmp_path


def test_2006_records(tmp_path):
    path = tmp_path / "a.xml"
    path.write_text(
        '<ROOT><RECORD ID="07"><SMOKING STATUS="PAST"/><TEXT>\nx &amp; y</TEXT></RECORD>'
        '<RECORD ID="8"><SMOKING STATUS="NEVER"/><TEXT/></RECORD></ROOT>'
    )
    splits = load(path, path)
    assert (splits.train.ids, list(splits.train.texts)) == (["07", "8"], ["\nx & y", ""])
    assert splits.labels.classes == ("NEVER", "PAST")


@pytest.mark.parametrize(
    ("source", "train", "dev"),
    [
        ("intuitive", [[-1, 1], [1, 0], [-1, 0]], [[0, -1]]),
        ("textual", [[-1, 0], [1, -1]], [[-1, 1]]),
    ],
)
def test_2008_judgments_come_from_several_files_and_may_be_missing(folder, source, train, dev):
    splits = load(
        folder / "train*", folder / "dev.xml", label_files=(f"{folder}/labels*",), label_source=source
    )
    assert splits.labels.classes == ("Asthma", "Gout") and splits.labels.multi_label
    assert (splits.train.targets.tolist(), splits.dev.targets.tolist()) == (train, dev)


def test_2008_mistakes(folder):
    files = folder / "train*", folder / "dev.xml"
    label_files = (f"{folder}/labels*",)
    with pytest.raises(UserError, match="--label_files"):
        load(*files)
    with pytest.raises(UserError, match="--label_source.*intuitive, textual"):
        load(*files, label_files=label_files)
    with pytest.raises(UserError, match="no judgment for any document"):
        load(*files, label_files=(f"{folder}/labels2.xml",), label_source="intuitive")
    (folder / "labels3.xml").write_text(f"<r>{judgments('intuitive', 'Gout', a='N')}</r>")
    with pytest.raises(UserError, match="contradicts"):
        load(*files, label_files=label_files, label_source="intuitive")


def test_2008_texts_need_no_judgments_to_predict(folder):
    documents = read_documents(f"{folder}/train*", ReadOptions(), labelled=False)
    assert [document.text for document in documents] == ["note a", "note b", "note c"]
