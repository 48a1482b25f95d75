"""`inkgate select`: the three signatures that each signer should be enrolled from."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import orjson
import typer

from inkgate_core.policy import ROLLING, Policy
from inkgate_core.reading import Reading
from inkgate_core.strategies import STRATEGIES
from inkgate_schemas.errors import InkgateError
from inkgate_streams.cli.batch import exit_with, traces_of
from inkgate_streams.settings import Scoring

if TYPE_CHECKING:
    from inkgate_core.corpus import Specimen
    from inkgate_core.quality.model import Model


def select(
    policy: Policy,
    scoring: Scoring,
    reading: Reading,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="One signer's files in signing order, or a folder, zip or corpus."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One object for each signer.")] = False,
    list_only: Annotated[bool, typer.Option("--list", help="Print the strategies' names.")] = False,
) -> None:
    """Choose each signer's triplet, as the live gate would or by a strategy of the 2006 paper."""
    if list_only:
        typer.echo("\n".join([ROLLING, *STRATEGIES]))
        return
    if not paths:
        raise InkgateError("name at least three signature files, or a folder or zip")
    from inkgate_core.corpus import each_signer

    model = scoring.load()
    problems: list[InkgateError] = []
    for signer_id, specimens in each_signer(paths, reading, problems):
        label = f"{signer_id}: " if signer_id else ""
        try:
            if policy.strategy == ROLLING:
                triplet, cov = _by_the_gate(specimens, policy, model)
            else:
                triplet, cov = _by_the_paper(specimens, policy, problems)
        except InkgateError as error:
            problems.append(InkgateError(f"{label}{error}"))
            continue
        if as_json:
            row = {"signer": signer_id, "strategy": policy.strategy, "signatures": triplet}
            typer.echo(orjson.dumps(row | {"cov": round(cov, 3)}))
        else:
            typer.echo(f"{label}{'  '.join(triplet)}  (COV {cov:.1f})")
    exit_with(problems)


def _by_the_gate(
    specimens: "Iterable[Specimen]", policy: Policy, model: "Model"
) -> tuple[list[str], float]:
    from inkgate_core.in_memory import InMemoryUser
    from inkgate_core.profile import describe

    user = InMemoryUser(policy, model)
    ids, admitted = [], 0
    for number, specimen in enumerate(specimens):
        ids.append(specimen.id)
        admitted += user.sign(number, describe(specimen.ink), specimen.session).admitted
        user.profiles = {name: user.profiles[name] for name in user.history.kept()}
    if not user.triplet:
        raise InkgateError(
            f"no consistent triplet: the gate admitted {admitted} of {len(ids)} signatures"
            " (`inkgate score` says why)"
        )
    return [ids[number] for number in user.triplet], user.enrolment.cov


def _by_the_paper(
    specimens: "Iterable[Specimen]", policy: Policy, problems: list[InkgateError]
) -> tuple[list[str], float]:
    import numpy as np

    from inkgate_core.enrolment.selection import choose
    from inkgate_core.features import features_2006

    rows = [
        (one.id, one.session, features_2006(trace)) for one, trace in traces_of(specimens, problems)
    ]
    ids, strategy = [row[0] for row in rows], STRATEGIES[policy.strategy]
    choice = choose(
        strategy,
        ids,
        [session for _, session, _ in rows],
        np.array([features for *_, features in rows]),
        cov_features=policy.cov_features,
        seed=policy.strategy_seed,
    )
    if choice is None:
        where = f" in session {strategy.session}" if strategy.session else ""
        raise InkgateError(f"{strategy.name} needs three usable genuine signatures{where}")
    return [ids[place] for place in choice.triplet], choice.cov
