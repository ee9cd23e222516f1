"""What a worker is asked to do and what it answers: names and row numbers, never features."""

from dataclasses import asdict, dataclass, field
from typing import NamedTuple, Self

import numpy as np

from ...core.arrays import Indices, Matrix
from ...core.digests import digest, digest_of
from ...core.foreign.naming import method_key
from ..cache import CacheEntry, array_digest, code_version
from ..outcome import NO_FUSION, OK, Candidate
from ..plan.cohort import Cohort, ViewSource
from ..plan.folds import Fold
from ..units.members import Members


class Sample(NamedTuple):
    """One fold's rows. The labels of the held-out ones are not here, so no fit can see them."""

    store: str
    datasets: tuple[str, ...]
    train: Indices
    test: Indices
    """Both number the rows of `datasets` laid end to end, or else the cohort's slides or patients."""
    ids: str
    """The hash of the held-out and then the training ids, to show that a worker has the same rows."""
    labels: Indices
    groups: Indices
    key: str
    members: Members | None = None
    """The rows of the held-out and then the training bags, where the unit is the slide or the patient."""
    bags_key: str = ""
    """Stands for the way in which all the cohort's rows are joined into bags."""


class FusionJob(NamedTuple):
    """One fused set: a fold, views and a fusion."""

    sample: Sample
    frame: tuple[ViewSource, ...]
    """The views that a worker reads together for this fold. They include `views`."""
    views: tuple[ViewSource, ...]
    fusion: str
    seed: int
    key: str
    pooling: str = ""
    device: str | None = None

    @property
    def pooling_key(self) -> str:
        return f"{self.pooling} {self.device} {self.seed}" if self.sample.members else ""

    @property
    def targets(self) -> tuple[Indices, Indices]:
        """The class and group of each training row. An augmented copy has those of its source."""
        copies = 1 + len(self.views[0].augmented)
        return np.tile(self.sample.labels, copies), np.tile(self.sample.groups, copies)

    def key_for(self, classifier: str) -> str:
        return digest_of([self.key, method_key(classifier)])


@dataclass
class Fit:
    """One candidate on one fold."""

    status: str = OK
    scores: Matrix | None = None
    n_features: int = 0
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    curves: dict[str, list[float]] = field(default_factory=dict)
    approximations: list[str] = field(default_factory=list)
    lasting: bool = True
    """Whether trying again would end the same way. Crashes and time-outs might not."""

    def entry(self) -> CacheEntry:
        about = asdict(self)
        scores = about.pop("scores")
        return CacheEntry(about, {} if scores is None else {"scores": scores})

    @classmethod
    def of(cls, entry: CacheEntry) -> Self:
        return cls(**entry.about, scores=entry.arrays.get("scores"))


def ids_digest(ids: list[str]) -> str:
    return digest(" ".join(ids).encode())


def make_sample(cohort: Cohort, fold: Fold, *, ignore_groups: bool = False) -> Sample:
    position = cohort.rows["position"].to_numpy(np.int32)
    labels = cohort.truth[fold.train]
    groups = np.unique(fold.train if ignore_groups else cohort.groups[fold.train], return_inverse=True)[1]
    outside = bool(cohort.rows["outside"].to_numpy()[fold.test].any())
    members, bags_key = None, ""
    if cohort.members:
        members = cohort.members.only(np.r_[fold.test, fold.train])
        members = members._replace(label=np.where(members.bag < len(fold.test), -1, members.label))
        bags_key = array_digest(np.array(cohort.members))
    return Sample(
        store=cohort.store.url,
        datasets=cohort.references[: 1 + outside],
        train=position[fold.train],
        test=position[fold.test],
        ids=ids_digest(cohort.rows["id"].iloc[np.r_[fold.test, fold.train]].tolist()),
        labels=labels,
        groups=groups.astype(np.int32),
        key=digest_of(
            [array_digest(array) for array in (fold.train, fold.test, labels, groups)] + [bags_key]
        ),
        members=members,
        bags_key=bags_key,
    )


def views_key(sample: Sample, views: tuple[ViewSource, ...]) -> str:
    """Stands for the numbers of these views on this fold, whatever the views are called."""
    numbers = [(view.digests[: len(sample.datasets)], view.blocks, view.tokens) for view in views]
    return digest_of([sample.key, numbers])


def make_job(
    cohort: Cohort, sample: Sample, candidate: Candidate, seed: int, device: str | None = None
) -> FusionJob:
    views = tuple(cohort.views[name] for name in candidate.views)
    # The clinical columns alone are not worth pooling every other view for.
    alone = views[0].tokens or (cohort.members and not any(view.hash for view in views))
    frame = views if alone else tuple(view for view in cohort.views.values() if not view.tokens)
    fusion = "concat" if candidate.fusion == NO_FUSION else candidate.fusion
    job = FusionJob(sample, frame, views, fusion, seed, "", candidate.pooling, device)
    key = digest_of([views_key(sample, views), method_key(fusion), seed, job.pooling_key, code_version()])
    return job._replace(key=key)
