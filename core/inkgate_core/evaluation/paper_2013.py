"""The experiments of Guest and Henniger 2013: can a signature's own features tell its utility?"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy.stats import rankdata, spearmanr

from inkgate_core.evaluation.measures import Estimate, bootstrap, pooled_rate
from inkgate_core.features import FEATURES
from inkgate_core.features.table_2006 import correlation
from inkgate_core.quality.ordinal import OrdinalModel
from inkgate_core.trace import Floats, Indices
from inkgate_core.training.correlation import rank_correlation
from inkgate_core.training.labels import BINS
from inkgate_core.training.regression import fit_two_stage
from inkgate_schemas.errors import InkgateError

OVERALL = "overall"
# The paper halves its signers once. With 40 of them, one halving says more of luck than of method.
HALVINGS = 10


@dataclass(frozen=True, eq=False)
class LabelledSigner:
    """All features of each genuine signature, and its bins by comparator and overall."""

    features: Floats
    bins: dict[str, Indices]
    sized_in_mm: bool


class LabelledCorpus(NamedTuple):
    """A corpus whose genuine signatures have their features and utility bins."""

    name: str
    signers: list[LabelledSigner]


class Labels(Struct):
    """The paper's Table 2: signatures in each bin, and the share that the comparators bin alike."""

    corpus: str
    counts: dict[str, list[int]]
    agreement: float


class Correlation(Struct):
    """Spearman's ρ of one feature with the overall bin, and with each comparator's.

    As in the paper, `p_value` takes signatures to be independent. The interval does not.
    """

    feature: str
    overall: Estimate
    p_value: float
    by_comparator: dict[str, float]


class Accuracy(Struct):
    """A row of the paper's Table 3, beside always guessing the commonest bin of the training set.

    `confusion[labelled - 1][predicted - 1]` is a share of all predictions, and `selected` gives
    the share of fits whose second stage held each feature.
    """

    training: str
    testing: str
    signatures: int
    exact: Estimate
    within_one: Estimate
    constant_exact: Estimate
    constant_within_one: Estimate
    rank_correlation: Estimate
    confusion: list[list[float]]
    selected: dict[str, float]


class Paper2013(Struct):
    """The results of the 2013 paper's experiments.

    `correlations` are of the first corpus, strongest first. `skipped` gives reasons.
    """

    labels: list[Labels]
    correlations: list[Correlation]
    accuracies: list[Accuracy]
    skipped: dict[str, str]


_Split = tuple[list[LabelledSigner], list[LabelledSigner]]


def reproduce_2013(corpora: Sequence[LabelledCorpus], *, seed: int = 0) -> Paper2013:
    """Run the experiments within each corpus and, given two, across them and on both combined."""
    rng = np.random.default_rng(seed)
    designs = [
        (f"{name} (half)", f"{name} (other half)", list(_halvings([signers], rng)))
        for name, signers in corpora
    ]
    if len(corpora) == 2:
        for one, other in (corpora, corpora[::-1]):
            designs.append((one.name, other.name, [(one.signers, other.signers)]))
        both = list(_halvings([corpus.signers for corpus in corpora], rng))
        designs.append(("both (half)", "both (other half)", both))

    results = Paper2013([_labels(c) for c in corpora], _correlations(corpora[0].signers), [], {})
    for training, testing, splits in designs:
        try:
            results.accuracies.append(_accuracy(training, testing, splits))
        except InkgateError as error:
            results.skipped[f"Training on {training}"] = str(error)
    return results


def _labels(corpus: LabelledCorpus) -> Labels:
    bins = {name: _bins(corpus.signers, name) for name in corpus.signers[0].bins}
    counts = {name: [int((own == b).sum()) for b in BINS] for name, own in bins.items()}
    return Labels(corpus.name, counts, float((np.ptp(list(bins.values()), axis=0) == 0).mean()))


def _correlations(signers: list[LabelledSigner]) -> list[Correlation]:
    values = np.concatenate([signer.features for signer in signers])
    bins = {name: _bins(signers, name) for name in signers[0].bins}
    overall = bins.pop(OVERALL)
    owners = np.cumsum([len(signer.features) for signer in signers])[:-1]
    found = [
        Correlation(
            feature.name,
            _rank_correlation(column, overall, owners),
            float(spearmanr(column, overall).pvalue),
            {name: rank_correlation(column, own) for name, own in bins.items()},
        )
        for feature, column in zip(FEATURES, values.T, strict=True)
        if np.ptp(column) and np.ptp(overall)
    ]
    return sorted(found, key=lambda found: -abs(found.overall.value))


def _rank_correlation(scores: Floats, bins: Floats | Indices, owners: Indices) -> Estimate:
    """Rank once, and bootstrap the ranks. `owners` holds the row where each later signer starts."""
    by_signer = np.split(np.stack([rankdata(scores), rankdata(bins)]), owners, axis=1)

    def pearson(drawn: list[Floats]) -> float:
        first, second = np.concatenate(drawn, axis=1)
        return correlation(first, second, 0.0) if np.ptp(first) and np.ptp(second) else np.nan

    return bootstrap(by_signer, pearson)


def _halvings(corpora: list[list[LabelledSigner]], rng: np.random.Generator) -> Iterator[_Split]:
    """Split equally many signers of each corpus in two, and test each half on the other."""
    count = min(map(len, corpora))
    for _ in range(HALVINGS):
        drawn = [
            [signers[at] for at in rng.permutation(len(signers))[:count]] for signers in corpora
        ]
        pooled = [signer for signers in drawn for signer in signers]
        yield pooled[::2], pooled[1::2]
        yield pooled[1::2], pooled[::2]


def _accuracy(training: str, testing: str, splits: list[_Split]) -> Accuracy:
    # For each signer, a row for each prediction: labelled, predicted, constant guess, linear score.
    predictions: dict[LabelledSigner, list[Floats]] = defaultdict(list)
    selected: Counter[str] = Counter()
    for train, test in splits:
        if not train or not test:
            raise InkgateError("training and testing need a signer each")
        sized = all(signer.sized_in_mm for signer in train + test)
        usable = [at for at, feature in enumerate(FEATURES) if sized or feature.is_scale_free]
        values, bins = np.concatenate([s.features for s in train]), _bins(train, OVERALL)
        if np.ptp(bins):
            model = fit_two_stage(values[:, usable], bins, [FEATURES[at].name for at in usable])
        else:
            # One halving of a small, steady corpus may hold a single bin, and the others not.
            model = OrdinalModel(terms=(), bins=(int(bins[0]),), cuts=())
        selected.update(term.name for term in model.terms)
        columns = model.columns([feature.name for feature in FEATURES])
        for signer in test:
            own = signer.features[:, columns]
            constant = np.full(len(own), np.bincount(bins).argmax())
            row = [signer.bins[OVERALL], model.likeliest_bin(own), constant, model.linear(own)]
            predictions[signer].append(np.column_stack(row))

    by_signer = [np.concatenate(rows) for rows in predictions.values()]
    labelled, predicted, _, linear = np.concatenate(by_signer).T

    def share_within(bins_off: int, column: int) -> Estimate:
        hits = [np.abs(rows[:, column] - rows[:, 0]) <= bins_off for rows in by_signer]
        return pooled_rate([(int(own.sum()), len(own)) for own in hits])

    return Accuracy(
        training,
        testing,
        signatures=sum(len(signer.features) for signer in predictions),
        exact=share_within(0, 1),
        within_one=share_within(1, 1),
        constant_exact=share_within(0, 2),
        constant_within_one=share_within(1, 2),
        rank_correlation=_rank_correlation(
            linear, labelled, np.cumsum([*map(len, by_signer)])[:-1]
        ),
        confusion=[
            [float(np.mean((labelled == a) & (predicted == b))) for b in BINS] for a in BINS
        ],
        selected={name: count / len(splits) for name, count in selected.most_common()},
    )


def _bins(signers: list[LabelledSigner], comparator: str) -> Indices:
    return np.concatenate([signer.bins[comparator] for signer in signers])
