"""Our epochs and scoring beside plain PyTorch modules, on MovieLens 1M with the same settings.

The baselines are written as a careful user would write them: data already in tensors, negatives
drawn a batch at a time, no DataLoader, fused Adam. They do not check negatives against the
observed pairs, which is in their favour.
"""

from collections.abc import Iterator
from statistics import median

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.harness import Row, compared, empty_cache, real_dataset, timed, typical_seconds
from recunc_core.arrays import Matrix, entry_rows
from recunc_core.data.splits import holdout
from recunc_core.evaluation.metrics import Validator
from recunc_core.models.base import Training
from recunc_core.models.mf import MF, MFLearner, MFSettings
from recunc_core.models.mlp import MLP
from recunc_core.models.neural.learner import NetworkLearner
from recunc_core.models.neural.settings import MLPSettings
from recunc_core.models.ranking import Ranker
from recunc_core.pipeline.executors import resolve_device
from recunc_core.threads import spans

EPOCHS = 3
BATCH = 2048


class TextbookMF(nn.Module):
    def __init__(self, users: int, items: int, scale: float) -> None:
        super().__init__()
        self.users, self.items = nn.Embedding(users, 128), nn.Embedding(items, 128)
        for table in (self.users, self.items):
            nn.init.normal_(table.weight, std=scale)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        products: Tensor = self.users(users) * self.items(items)
        return products.sum(-1)


class TextbookMLP(TextbookMF):
    def __init__(self, users: int, items: int, settings: MLPSettings) -> None:
        super().__init__(users, items, settings.initial_scale)
        layers: list[nn.Module] = [nn.Dropout(settings.vector_dropout)]
        for inputs, outputs in ((256, 128), (128, 64), (64, 32)):
            layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(settings.dropout)]
        self.layers = nn.Sequential(*layers, nn.Linear(32, 1))

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        scores: Tensor = self.layers(torch.cat([self.users(users), self.items(items)], -1))
        return scores[..., 0]


class Textbook(Ranker):
    uses_all_cores = True

    def __init__(self, network: nn.Module, train: Matrix, negatives: int) -> None:
        self.network, self.train, self.negatives = network, train, negatives
        self.users = torch.tensor(entry_rows(train), dtype=torch.int64)
        self.items = torch.tensor(train.indices, dtype=torch.int64)
        self.optimizer = torch.optim.Adam(network.parameters(), 0.003, fused=True)

    def run_epoch(self) -> None:
        self.network.train()
        for batch in torch.randperm(len(self.users)).split(BATCH):
            drawn = torch.randint(self.train.shape[1], (len(batch) * self.negatives,))
            users = self.users[batch].repeat(1 + self.negatives)
            labels = (torch.arange(len(users)) < len(batch)).float()
            scores = self.network(users, torch.cat([self.items[batch], drawn]))
            self.optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(scores, labels).backward()
            self.optimizer.step()

    @torch.no_grad()
    def score(self, users: np.ndarray) -> np.ndarray:
        self.network.eval()
        items = torch.arange(self.train.shape[1])
        rows = [self.network(torch.full_like(items, int(user)), items) for user in users]
        return torch.stack(rows).numpy()


def measure() -> Iterator[Row]:
    with empty_cache():
        split = holdout(real_dataset("ml-1m").load(), 0)
    train, (users, items) = split.training(), split.test.shape
    validate = Validator(train, split.validation, 1000)
    torch.manual_seed(0)

    def epochs(name: str, ours: MFLearner | NetworkLearner, theirs: Textbook) -> Row:
        # Turn about, so that a slow minute on the machine costs both the same.
        times = [(timed(ours.run_epoch)[0], timed(theirs.run_epoch)[0]) for _ in range(EPOCHS)]
        own, other = (median(side) for side in zip(*times, strict=True))
        model = (
            MF(mf, train, ours.snapshot(0)) if name == "mf" else MLP(mlp, train, ours.snapshot(0))
        )
        accuracy = {"validation MAP@5": validate(model), "its MAP@5": validate(theirs)}
        return compared(f"{name} epoch", own, "textbook", other, **accuracy)

    mf, mlp = MFSettings(), MLPSettings()
    plain = Textbook(TextbookMF(users, items, mf.initial_scale), train, mf.negatives)
    yield epochs("mf", MFLearner(mf, train, 0), plain)
    learner = NetworkLearner(mlp, Training(train))
    plain = Textbook(TextbookMLP(users, items, mlp), train, mlp.negatives)
    yield epochs("mlp", learner, plain)

    def score_all(ranker: Ranker) -> float:
        blocks = [np.arange(users)[span] for span in spans(users, 256)]
        return typical_seconds(lambda: [ranker.score(block).max() for block in blocks], 1)

    ours = MLP(mlp, train, learner.snapshot(0))
    yield compared("mlp, scoring all pairs", score_all(ours), "textbook", score_all(plain))

    if resolve_device("auto") == "cuda":
        batched, single = (
            typical_seconds(NetworkLearner(mlp, Training(train, members, device="cuda")).run_epoch)
            for members in (tuple(range(5)), (0,))
        )
        yield compared("5 mlp members' epoch on the GPU", batched, "one by one", 5 * single)
