import gzip
import json
import random

import pytest

from benchmarks import build_tcga


def test_the_split_follows_the_recipe(tmp_path, monkeypatch):
    monkeypatch.setattr(build_tcga, "DEV_SIZE", 1)
    text = "pT2a not T3 or T21 or CT2" + " word" * 30
    patients = [f"TCGA-AA-000{number}" for number in range(7)]
    stages = ["T1", "T2a", "T3", "T4", "TX", "T1"]  # The last patient has none.
    reports = [f"{patient},{'short' if patient == patients[5] else text}\n" for patient in patients]
    (tmp_path / "T14_test.csv").write_text(f"patient_filename,label,text\n{patients[0]}.x,3,ypT4\n")
    (tmp_path / "TCGA_T14_patients.csv").write_text(
        "case_submitter_id,ajcc_pathologic_t\n"
        + "".join(f"{patients[n]},{s}\n" for n, s in enumerate(stages))
    )
    (tmp_path / "val.csv").write_text("bcr_patient_barcode,text\n" + "".join(reports[3:]))
    (tmp_path / "test.csv.gz").write_bytes(
        gzip.compress(f"bcr_patient_barcode,text\n{''.join(reports[:3])}".encode())
    )

    build_tcga.main([str(tmp_path / "out"), "--sources", str(tmp_path)])

    train, dev, test = (
        [
            json.loads(line)
            for line in gzip.decompress((tmp_path / f"out/{name}.jsonl.gz").read_bytes()).splitlines()
        ]
        for name in ("train", "dev", "test")
    )
    pool = patients[1:4]
    random.Random(0).shuffle(pool)
    assert ([row["id"] for row in dev], [row["id"] for row in train]) == (pool[:1], pool[1:])
    assert {row["label"]: row["evidence"] for row in train + dev} == {
        "T2": [[0, 3]],
        "T3": [[9, 11]],
        "T4": [],
    }
    assert test == [{"id": patients[0], "text": "ypT4", "label": "T4", "evidence": [[0, 4]]}]


def test_a_missing_source_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit):
        build_tcga.main([str(tmp_path / "out"), "--sources", str(tmp_path)])
    assert "has no T14_test.csv" in capsys.readouterr().err
