"""`inkgate features`, `select` and `evaluate`, on files as a user would have them."""

import csv
import json
import re
from base64 import b64decode
from itertools import combinations
from pathlib import Path

import pytest
from typer.testing import CliRunner

from inkgate_core.corpus import read_corpus
from inkgate_core.evaluation.evaluate import donor_of
from inkgate_core.evaluation.paper_2006 import reproduce_2006
from inkgate_core.features import FEATURES, all_features
from inkgate_core.formats import read_signature
from inkgate_core.strategies import STRATEGIES
from inkgate_core.synthetic import SyntheticSigner
from inkgate_core.trace import clean
from inkgate_core.training.comparisons import compare_corpus
from inkgate_schemas.errors import InkgateError
from inkgate_streams.cli.main import app

NAMES = [feature.name for feature in FEATURES]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def inkgate(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def save(name, ink):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    rows = zip(ink.t, ink.x, ink.y, ink.stroke, strict=True)
    Path(name).write_text("t,x,y,stroke\n" + "".join(f"{t},{x},{y},{s}\n" for t, x, y, s in rows))
    return name


def save_corpus(name, seeds, *, sessions=2, takes=5, forgeries=0):
    for seed in seeds:
        signer, folder = SyntheticSigner(seed), f"{name}/signer{seed}"
        for visit in range(sessions):
            for take in range(takes):
                save(f"{folder}/session-{visit + 1}/{take}.csv", signer.sign(visit, take))
        for take in range(forgeries):
            save(f"{folder}/forgeries/{take}.csv", signer.forge(take))
    return name


def test_csv_and_json_hold_the_same_exact_features():
    file = save("one.csv", SyntheticSigner(1).sign(0, 0))
    expected = all_features(clean(read_signature(file))).tolist()
    (as_csv,) = csv.DictReader(inkgate("features", file).stdout.splitlines())
    (as_json,) = lines_of(inkgate("features", "--json", file))
    assert [float(as_csv[name]) for name in NAMES] == [as_json[name] for name in NAMES] == expected
    assert list(as_csv) == list(as_json)
    assert (as_json["signature_id"], as_json["length_unit"]) == ("one.csv", "device")


def test_features_that_need_time_are_empty_for_untimed_ink():
    Path("untimed.csv").write_text("x,y\n1,2\n3,4\n9,5\n12,1\n")
    (row,) = csv.DictReader(inkgate("features", "untimed.csv").stdout.splitlines())
    values = [row[name] for name in NAMES]
    assert 0 < values.count("") < len(NAMES)
    assert "nan" not in values


def test_rows_of_a_corpus_say_whose_they_are_and_whether_forged():
    rows = lines_of(inkgate("features", "--json", save_corpus("ours", [7], takes=1, forgeries=1)))
    assert {row["signer"] for row in rows} == {"signer7"}
    assert [row["forged"] for row in rows] == [False, False, True]
    assert [row["session"] for row in rows[:2]] == [1, 2]


def test_a_file_name_cannot_become_a_spreadsheet_formula():
    written = inkgate("features", save("=1+1,x.csv", SyntheticSigner(1).sign(0, 0))).stdout
    assert next(csv.DictReader(written.splitlines()))["signature_id"] == "'=1+1,x.csv"


@pytest.mark.parametrize("command", [["features"], ["select", "--strategy", "last-all"]])
def test_bad_files_get_a_line_each_and_the_others_are_still_handled(command):
    good = [save(f"{take}.csv", SyntheticSigner(1).sign(0, take)) for take in range(3)]
    Path("empty.csv").write_text("x,y\n")
    result = inkgate(*command, "missing.csv", *good, "empty.csv")
    assert result.exit_code == 1
    assert re.findall(r"^inkgate: (\S+): ", result.stderr, re.M) == ["missing.csv", "empty.csv"]
    assert all(name in result.stdout for name in good)


def test_every_listed_strategy_chooses_within_its_session_for_each_signer():
    corpus = save_corpus("ours", [1, 2], forgeries=3)
    listed = inkgate("select", "--list").stdout.split()
    assert len(listed) == 1 + 12 + 8
    for name in listed:
        rows = lines_of(inkgate("select", corpus, "--strategy", name, "--json"))
        session = STRATEGIES[name].session if name in STRATEGIES else None
        assert [row["signer"] for row in rows] == ["signer1", "signer2"]
        for row in rows:
            folder = f"{row['signer']}/session-{session or ''}"
            assert len({own for own in row["signatures"] if folder in own}) == 3


def test_loose_files_are_one_signer_in_the_order_given():
    files = [save(f"{take}.csv", SyntheticSigner(1).sign(0, take)) for take in (3, 1, 2, 0)]
    (row,) = lines_of(inkgate("select", *files, "--strategy", "last-all", "--json"))
    assert row["signatures"] == ["1.csv", "2.csv", "0.csv"]


def test_copies_win_by_the_paper_but_make_no_triplet_at_the_gate():
    files = [save(f"{copy}.csv", SyntheticSigner(1).sign(0, 0)) for copy in range(3)]
    assert "(COV 0.0)" in inkgate("select", *files, "--strategy", "method2-lowest-all").stdout
    by_the_gate = inkgate("select", *files)
    assert by_the_gate.exit_code == 1
    assert "admitted 1 of 3" in by_the_gate.stderr


def test_a_signer_without_the_session_is_named_and_the_others_are_chosen_for():
    save_corpus("ours", [1], sessions=1)
    result = inkgate("select", save_corpus("ours", [2]), "--strategy", "first-session2")
    assert re.fullmatch(r"inkgate: signer1: .* in session 2\n", result.stderr)
    assert result.stdout.startswith("signer2: ")


def test_evaluate_writes_every_result_and_a_page_that_stands_alone():
    ours = save_corpus("<b>[red]ours", range(8), forgeries=6)
    theirs = save_corpus("theirs", range(8, 14), forgeries=6)
    result = inkgate("evaluate", ours, theirs, "--budget", 0.1, "--refit")
    results = json.loads(Path("inkgate-evaluation/results.json").read_bytes())
    page = Path("inkgate-evaluation/report.html").read_text("utf-8")

    assert results["corpora"][0] == {"name": ours, "signers": 8, "genuine": 80, "forgeries": 48}
    assert [row["signers"] for row in results["paper_2006"]["rows"]] == [8] * 20
    assert len(results["paper_2013"]["accuracies"]) == 5
    (condition,) = results["protocols"]["conditions"]
    assert f"{condition['junk']['genuine']['value']:.1%} <small>" in page
    assert "Choosing a threshold" in page

    images = dict(re.findall(r'<img alt="([^"]+)" src="data:image/svg\+xml;base64,([^"]+)"', page))
    assert {"Error versus discard", "Confusion matrix"} < set(images)
    assert b"False accepts" in b64decode(images["Detection error trade-off (DET)"])
    assert not re.search(r"<script|<link|https?:|<b>", page)
    assert "&lt;b&gt;[red]ours" in page
    assert "<b>[red]ours has 8 signers" in " ".join(result.stdout.split())
    assert f"use --threshold {condition['budget']['threshold']}," in " ".join(result.stdout.split())
    assert len(result.stdout.splitlines()) < 45
    assert "inkgate-evaluation/report.html" in result.stderr


PLUGIN = """
class ByLength:
    def enrol(self, references):
        return sum(len(ink.x) for ink in references) / 3

    def distance(self, template, probe):
        return abs(len(probe.x) - template)
"""


def test_evaluate_judges_by_the_users_verifier_and_agrees_with_calibrate_on_a_manifest():
    save_corpus("ours", range(5), takes=4, forgeries=3)
    rows = [
        f"{path},{path.parts[1]},{path.parent.name},{'yes' if 'forgeries' in path.parts else 'no'}"
        for path in sorted(Path("ours").rglob("*.csv"))
    ]
    Path("list.csv").write_text("\n".join(["file,user_id,session_id,forged", *rows]))
    Path("by_length.py").write_text(PLUGIN)
    options = ("--manifest", "list.csv", "--budget", 0.3)
    said = inkgate("evaluate", *options, "--verifier", "by_length:ByLength").stdout
    results = json.loads(Path("inkgate-evaluation/results.json").read_bytes())
    (condition,) = results["protocols"]["conditions"]
    assert results["corpora"] == [{"name": "list", "signers": 5, "genuine": 40, "forgeries": 15}]
    errors = condition["returns_at_budget"]["errors"]
    own, _ = (row for row in errors if row["judge"] == "by_length:ByLength")
    before, after = own["false_rejects_ungated"]["value"], own["false_rejects"]["value"]
    assert f"your verifier wrongly rejects goes from {before:.1%} to {after:.1%}" in " ".join(
        said.split()
    )
    for source in (options, ("ours", "--budget", 0.3)):
        (device,) = json.loads(inkgate("calibrate", *source, "--json").stdout)["devices"]
        assert device["threshold"] == condition["budget"]["threshold"] is not None


def test_a_file_of_scores_judges_all_but_the_spoilt_tries():
    corpus = read_corpus(Path(save_corpus("ours", range(2), takes=3, forgeries=1)))
    pairs = [pair for s in corpus.signers for pair in combinations(s.genuine + s.forgeries, 2)]
    rows = [f"{a.id},{b.id},{9 if 'forgeries' in b.id else 1}" for a, b in pairs]
    Path("scores.csv").write_text("\n".join(["probe,reference,distance", *rows]))
    results = json.loads(inkgate("evaluate", "ours", "--scores", "scores.csv", "--json").stdout)
    errors = results["protocols"]["conditions"][0]["returns"]["errors"]
    (own,) = (row for row in errors if row["judge"] == "scores.csv")
    assert (own["spoilt_share"], own["false_rejects_ungated"]["value"]) == (0, 0)


def test_on_svc_lowest_cov_enrols_more_than_random_and_highest_cov_fewer(data_dir):
    compared = compare_corpus(read_corpus(data_dir / "svc2004" / "sample"))
    paper = reproduce_2006([*map(donor_of, compared)], cov_features=20)
    rows = {row.strategy: row.by_comparator for row in paper.rows}
    for comparator in ("dtw", "histogram"):
        lowest, random, highest = (
            rows[name][comparator].enrolled.value
            for name in ("method1-lowest-all", "random-all", "method1-highest-all")
        )
        assert lowest > random > highest


def test_with_one_session_and_no_forgeries_evaluate_does_what_it_can_and_says_what_not():
    corpus = save_corpus("ours", range(3), sessions=1)
    results = json.loads(inkgate("evaluate", corpus, "--json", "--out", "here").stdout)
    outcome = results["paper_2006"]["rows"][0]["by_comparator"]["dtw"]
    assert outcome["enrolled"]["value"] > 0
    assert outcome["forgeries_accepted"]["value"] is results["paper_2013"] is None
    page = Path("here/report.html").read_text("utf-8")
    assert "This corpus cannot show whether the gate helps" in page
    assert "Strategies of session 2: not run" in page
    assert "not run, as no signer has 7 genuine signatures and 6 forgeries" in page


def test_a_second_corpus_that_repeats_the_first_is_refused():
    with pytest.raises(InkgateError, match="theirs repeats 10 signatures of ours"):
        inkgate("evaluate", save_corpus("ours", [1, 2]), save_corpus("theirs", [2, 3]))
