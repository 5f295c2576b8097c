"""Train a model with an embedding per field, interrupt it, and resume it from a checkpoint."""

import copy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

import torch
from torchdata.stateful_dataloader import StatefulDataLoader

import vwjson

BITS = 10
EMBEDDING_SIZE = 4
EPOCH_COUNT = 2
FIELDS = ["shop", "topic"]
DENSE_COLUMNS = ["price"]
VISITS = vwjson.Records(
    label="clicked",
    drop=["ts", "user"],
    categorical=["shop"],
    namespaces={name: [name] for name in FIELDS},
)


class FieldModel(torch.nn.Module):
    """The product of the two fields' embeddings, plus a linear term."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = torch.nn.EmbeddingBag(2**BITS, EMBEDDING_SIZE, mode="sum")
        self.linear = torch.nn.Linear(1, 1)
        torch.nn.init.normal_(self.embedding.weight, std=0.2)

    def forward(self, bags: vwjson.Bags, dense: torch.Tensor) -> torch.Tensor:
        shop, topic = self.embedding(*bags).view(len(FIELDS), -1, EMBEDDING_SIZE)
        return (shop * topic).sum(1) + self.linear(dense)[:, 0]


class Checkpoint(TypedDict):
    """The state of a training run, which `torch.save` can write."""

    epoch: int
    state_dicts: dict[str, dict]


def train_model(
    stored_path: Path, *, checkpoint: Checkpoint | None = None, max_steps: int | None = None
) -> Checkpoint:
    """Train from the start or from `checkpoint`, until the last epoch ends or for `max_steps`."""
    torch.manual_seed(0)
    dataset = vwjson.TorchDataset(
        stored_path, 16, shuffle=True, namespaces=FIELDS, dense=DENSE_COLUMNS
    )
    model = FieldModel()
    loader = StatefulDataLoader(dataset, batch_size=None)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    components = {"model": model, "loader": loader, "optimizer": optimizer}

    first_epoch = 0
    if checkpoint is not None:
        first_epoch = checkpoint["epoch"]
        for name, component in components.items():
            component.load_state_dict(checkpoint["state_dicts"][name])

    def make_checkpoint(epoch: int) -> Checkpoint:
        state_dicts = {name: component.state_dict() for name, component in components.items()}
        return Checkpoint(epoch=epoch, state_dicts=copy.deepcopy(state_dicts))

    step_count = 0
    for epoch in range(first_epoch, EPOCH_COUNT):
        dataset.set_epoch(epoch)
        for bags, dense, labels in loader:
            logits = model(bags, dense)
            loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, labels["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            step_count += 1
            if step_count == max_steps:
                return make_checkpoint(epoch)
    print(f"accuracy {compute_accuracy(model, vwjson.read(stored_path)):.3f}")
    return make_checkpoint(EPOCH_COUNT)


def compute_accuracy(model: FieldModel, batch: vwjson.Batch) -> float:
    dense = torch.from_numpy(batch.to_dense(DENSE_COLUMNS))
    logits = model(batch.to_torch(namespaces=FIELDS), dense)
    return ((logits > 0).numpy() == batch.labels["label"]).mean()


def main() -> None:
    log_path = Path(__file__).parent / "data" / "visits.json"
    with TemporaryDirectory() as directory:
        # The log is parsed once, and every epoch reads the stored batches.
        stored_path = Path(directory, "visits.arrow")
        vwjson.convert(log_path, stored_path, format=VISITS, bits=BITS)
        uninterrupted = train_model(stored_path)
        interrupted = train_model(stored_path, max_steps=33)
        resumed = train_model(stored_path, checkpoint=interrupted)
    expected_weights = uninterrupted["state_dicts"]["model"]
    resumed_weights = resumed["state_dicts"]["model"]
    is_equal = all(
        torch.equal(tensor, resumed_weights[name]) for name, tensor in expected_weights.items()
    )
    print("the same weights:", is_equal)


if __name__ == "__main__":
    main()
