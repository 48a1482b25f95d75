import sys
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from inkgate_core.comparison.histograms import HISTOGRAM
from inkgate_core.corpus import Corpus
from inkgate_core.evaluation.protocols.returns import returns
from inkgate_core.evaluation.protocols.subjects import Subject
from inkgate_core.policy import Policy
from inkgate_core.quality.model_file import load_model
from inkgate_core.synthetic import synthetic_corpus
from inkgate_core.training.fit import fit_model
from inkgate_core.training.plugins import load_plugin, read_scores
from inkgate_core.training.simulation import DescribedSigner
from inkgate_core.training.targets import failure_shares, genuine_distances
from inkgate_core.training.train import train
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink
from inkgate_streams.cli.main import app
from tests.manual import examples
from tests.unit.quality.signing import MODEL

CORPUS = synthetic_corpus(8, 0, takes=6, forgeries=6)
HERE = __name__


class ByLength:
    def enrol(self, references):
        return np.mean([len(ink.x) for ink in references])

    def distance(self, template, probe):
        return abs(len(probe.x) - template)


class Broken(ByLength):
    def distance(self, template, probe):
        raise ValueError(probe.x)


class Undecided(ByLength):
    def distance(self, template, probe):
        return float("nan")


def inkgate(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def refused_share(model):
    """Of the first tries of return visits."""
    described = map(DescribedSigner.of, CORPUS.signers)
    subjects = [Subject(d.signer, [*d.profiles.values()], {}, Policy(), model) for d in described]
    return returns(subjects).first_tries_refused.value


def write_scores(path, column="distance", sign=1):
    lines = [f"probe,reference,{column}"]
    for signer in CORPUS.signers:
        specimens = signer.genuine + signer.forgeries
        matrix = HISTOGRAM.matrix([specimen.ink for specimen in specimens])
        pairs = combinations(enumerate(specimens), 2)
        lines += [f"{a.id},{b.id},{sign * matrix[i, j]}" for (i, a), (j, b) in pairs]
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("budget", [0.06, 0.15])
def test_the_budget_sets_the_share_of_repeat_requests(budget):
    assert refused_share(train(CORPUS, budget=budget)) == pytest.approx(budget, abs=0.03)


def test_a_signature_is_never_verified_against_itself_or_a_repeated_reference():
    def scorer(probe, triplets):
        return np.array([len({probe, *triplet}) for triplet in triplets.tolist()])

    assert genuine_distances(scorer, 5, seed=0).tolist() == [[4] * 30] * 5


def test_false_rejects_share_one_threshold_across_signers():
    steady, erratic = np.zeros((2, 10)), np.array([[0.0] * 10, [0.0] * 8 + [5, 6]])
    assert np.array(failure_shares([steady, erratic])).tolist() == [[0, 0], [0, 0.2]]


def test_empty_bins_and_a_constant_measure_are_coped_with():
    signers = [replace(s, genuine=s.genuine[:6]) for s in CORPUS.signers] * 2
    bins = [np.array([4, 2, 4, 4, 2, 4])] * len(signers)
    model = fit_model([DescribedSigner.of(s) for s in signers], bins, corpus="c", verifiers=["v"])
    assert model.later.bins == (2, 4)
    assert "new_session" not in [term.name for term in model.later.terms]


def test_junk_and_untimed_files_in_a_corpus_do_not_stop_training():
    first = CORPUS.signers[0]
    untimed = Ink(x=[1], y=[1], stroke=[0])
    dot = Ink(t=[0, 10], x=[1, 1], y=[1, 1], stroke=[0, 0])
    odd = [replace(first.genuine[0], id=str(n), ink=ink) for n, ink in enumerate([dot, untimed])]
    corpus = Corpus("c", [replace(first, genuine=first.genuine + odd), *CORPUS.signers[1:]])
    assert train(corpus).provenance.signatures == 8 * 12 + 1


def test_a_corpus_that_is_too_small_is_told_what_it_needs():
    with pytest.raises(InkgateError, match=r"needs 4 signers with 7 genuine .* and has 3$"):
        train(Corpus("c", CORPUS.signers[:3]))


def test_a_plug_in_labels_the_corpus_and_is_named_in_the_model():
    model = train(CORPUS, verifier=load_plugin(f"{HERE}:ByLength"))
    assert model.provenance.verifiers == (f"{HERE}:ByLength",)
    assert model.later != train(CORPUS).later


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("no_such_module:V", "cannot load the verifier"),
        (f"{HERE}:CORPUS", "is no verifier"),
        (f"{HERE}:Broken", r"^the verifier raised ValueError for \S+ against \S+, \S+, \S+$"),
        (f"{HERE}:Undecided", "gave nan"),
    ],
)
def test_a_faulty_plug_in_gets_one_line_without_ink(reference, cause):
    with pytest.raises(InkgateError, match=cause):
        train(CORPUS, verifier=load_plugin(reference))


def test_a_file_of_scores_stands_in_for_the_verifier_that_made_it(tmp_path):
    signer, triplets = CORPUS.signers[0], np.array([[0, 1, 2], [12, 14, 15]])
    from_file = read_scores(write_scores(tmp_path / "s.csv")).scorer_for(signer)
    direct = load_plugin("inkgate_core.comparison.histograms:HISTOGRAM").scorer_for(signer)
    assert from_file(5, triplets) == pytest.approx(direct(5, triplets))


def test_a_higher_similarity_is_a_lower_distance(tmp_path):
    scorer = read_scores(write_scores(tmp_path / "s.csv", "Similarity", -1)).scorer_for
    own, forged = scorer(CORPUS.signers[0])(5, np.array([[0, 1, 2], [12, 14, 15]]))
    assert own < forged


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the header must name"),
        ("probe,reference,score\n", "the header must name"),
        ("probe,reference,distance\na,b,1\na,c,far\n", "line 3: could not convert"),
        ("probe,reference,distance\na,b\n", "line 2: could not convert"),
        ("probe,reference,distance\na,b,-1\n", "-1 is no distance"),
        ("probe,reference,distance\na,b,1\n", "has no score for"),
    ],
)
def test_a_faulty_file_of_scores_names_the_cause(tmp_path, text, cause):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InkgateError, match=cause):
        train(CORPUS, verifier=read_scores(tmp_path / "s.csv"))


def test_the_docs_plug_in_trains_a_model_that_verdicts_then_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    Path("my_verifier.py").write_text(examples("docs/models.md", "python")[0])
    for user, signer in enumerate(CORPUS.signers):
        for kind, specimens in (("genuine", signer.genuine), ("forgeries", signer.forgeries)):
            Path("corpus", str(user), kind).mkdir(parents=True)
            for number, ink in enumerate(specimen.ink for specimen in specimens):
                table = np.column_stack([ink.t, ink.x, ink.y, ink.stroke])
                name = f"corpus/{user}/{kind}/{number}.csv"
                np.savetxt(name, table, "%d", ",", header="t,x,y,stroke", comments="")
    inkgate("train", "corpus", "--verifier", "my_verifier:ByDuration", "--out", "mine.json")
    verdict = inkgate("score", "corpus/0/genuine/0.csv", "--model", "mine.json", "--json").stdout
    assert f'"model":"{load_model(Path("mine.json")).name}"' in verdict


@pytest.mark.parametrize("budget", ["0", "5", "nan"])
def test_a_budget_that_is_no_share_is_refused(budget):
    with pytest.raises(InkgateError, match="--budget is a share"):
        inkgate("train", "corpus", "--budget", budget)


def test_one_command_rebuilds_the_shipped_model(data_dir, tmp_path):
    inkgate("train", data_dir / "svc2004" / "Task2.zip", "--out", tmp_path / "model.json")
    rebuilt = load_model(tmp_path / "model.json")
    assert rebuilt.provenance == MODEL.provenance
    # Processors round differently, which can move the last digits.
    assert [*rebuilt.knots, rebuilt.max_novelty] == pytest.approx(
        [*MODEL.knots, MODEL.max_novelty], rel=0.01
    )
    for own, shipped in ((rebuilt.first, MODEL.first), (rebuilt.later, MODEL.later)):
        weights = {term.name: term.weight for term in shipped.terms}
        assert {term.name: term.weight for term in own.terms} == pytest.approx(weights, abs=0.02)
