"""Our models and evaluation beside implicit's, on one split of MovieLens 1M."""

from collections.abc import Iterator
from statistics import median
from typing import Any

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.cpu.lmf import LogisticMatrixFactorization
from implicit.evaluation import ranking_metrics_at_k
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, compared, empty_cache, real_dataset, timed, typical_seconds
from recunc_core.arrays import Array, row_lengths
from recunc_core.data.splits import Fold, Split, holdout
from recunc_core.evaluation.metrics import AP_VARIANTS, USUAL_K, find_hits, user_accuracy
from recunc_core.models.factors import ALS, ALSSettings
from recunc_core.models.mf import MF, MFLearner, MFSettings
from recunc_core.models.ranking import Ranker
from recunc_core.models.registry import MODELS
from recunc_core.pipeline.fitting import FitTask
from recunc_core.specs import ModelSpec, SplitSpec

TARGET_MAP = 0.525
MOST_PASSES = 30
ALS_SETTINGS = ALSSettings().model_dump(exclude={"iterations"})


def accuracy(items: Array, split: Split) -> dict[str, dict[str, float]]:
    hits, test_counts = find_hits(items, split.test), row_lengths(split.test)
    return {
        variant: {name: v.mean() for name, v in user_accuracy(hits, test_counts, variant).items()}
        for variant in AP_VARIANTS
    }


def top(ranker: Ranker, split: Split) -> Array:
    return ranker.top_k(np.arange(split.test.shape[0]), split.known, USUAL_K).items


def their_map(model: Any, split: Split) -> float:
    users, known = np.arange(split.test.shape[0]), csr_matrix(split.known)
    if isinstance(model, CosineRecommender):  # it scores from the matrix that it also filters by
        scores = (split.training() @ model.similarity).toarray()
        scores[split.known.nonzero()] = -np.inf
        return accuracy(np.argsort(-scores)[:, :USUAL_K], split)["hits"]["map"]
    return accuracy(model.recommend(users, known, USUAL_K)[0], split)["hits"]["map"]


def fits(split: Split) -> Iterator[Row]:
    """Ours include early stopping. implicit's BPR and logistic MF have its own defaults."""
    baselines = {
        "itemknn": CosineRecommender(K=200),
        "als": AlternatingLeastSquares(**ALS_SETTINGS, random_state=0),
        "bpr": BayesianPersonalizedRanking(random_state=0),
        "mf": LogisticMatrixFactorization(random_state=0),
    }
    for name, baseline in baselines.items():
        kind = MODELS[name]
        spec = ModelSpec(split=SplitSpec(data=""), model=name, settings={})
        task = FitTask.on(Fold(split, split.known), spec, "cpu", validated=kind.stops_early)
        if name == "itemknn":
            task.fit()  # loads the compiled kernel
        ours, (fitted,) = timed(task.fit)
        theirs, _ = timed(
            baseline.fit, csr_matrix(split.training(), dtype=float), show_progress=False
        )
        own = accuracy(top(task.restore(fitted), split), split)["hits"]["map"]
        found = {"MAP@10": own, "its MAP@10": their_map(baseline, split)}
        yield compared(f"fit {name}", ours, type(baseline).__name__, theirs, **found)


def time_to_accuracy(split: Split) -> Row:
    """Training time only, until the first pass that reaches the target; the median of 3 seeds."""
    train, settings = split.training(), MFSettings()

    def ours(seed: int) -> float:
        seconds, learner = timed(MFLearner, settings, train, seed)
        for _ in range(MOST_PASSES):
            seconds += timed(learner.run_epoch)[0]
            items = top(MF(settings, train, learner.snapshot(0)), split)
            if accuracy(items, split)["hits"]["map"] >= TARGET_MAP:
                return seconds
        return float("inf")

    def theirs(seed: int) -> float:
        for passes in range(1, MOST_PASSES):
            model = AlternatingLeastSquares(**ALS_SETTINGS, iterations=passes, random_state=seed)
            seconds, _ = timed(model.fit, csr_matrix(train), show_progress=False)
            if their_map(model, split) >= TARGET_MAP:
                return seconds
        return float("inf")

    own, other = (median(map(side, range(3))) for side in (ours, theirs))
    return compared(f"mf to MAP@10 {TARGET_MAP}", own, "implicit's ALS", other)


def evaluation(split: Split) -> Row:
    baseline = AlternatingLeastSquares(**ALS_SETTINGS, random_state=0)
    baseline.fit(csr_matrix(split.training()), show_progress=False)
    factors = {"users": baseline.user_factors, "items": baseline.item_factors}
    model = ALS(ALSSettings(), split.training(), factors)
    known, test = csr_matrix(split.known), csr_matrix(split.test)

    def ours() -> float:
        return accuracy(top(model, split), split)["relevant"]["map"]

    def theirs() -> float:
        return float(
            ranking_metrics_at_k(baseline, known, test, USUAL_K, False, num_threads=0)["map"]
        )

    own, other = typical_seconds(ours), typical_seconds(theirs)
    found = {"MAP@10 (relevant)": ours(), "its MAP@10": theirs()}
    return compared("als lists and metrics", own, "ranking_metrics_at_k", other, **found)


def measure() -> Iterator[Row]:
    with empty_cache():
        split = holdout(real_dataset("ml-1m").load(), 0)
    with threadpool_limits(1, "blas"):  # as implicit asks; our own threads set the same
        yield from fits(split)
        yield time_to_accuracy(split)
        yield evaluation(split)
