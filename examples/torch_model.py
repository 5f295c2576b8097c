"""Train a small PyTorch network on a log that two DataLoader workers read and shuffle."""

from pathlib import Path

import torch

import vwjson

BITS = 12


def main() -> None:
    torch.manual_seed(0)
    log_path = Path(__file__).parent / "data" / "clicks.json"
    dataset = vwjson.TorchDataset(log_path, batch_size=32, shuffle=True, bits=BITS)
    loader = torch.utils.data.DataLoader(
        dataset, batch_size=None, num_workers=2, persistent_workers=True
    )
    embedding = torch.nn.EmbeddingBag(2**BITS, 8, mode="sum")
    head = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Linear(8, 1), torch.nn.Flatten(0))
    optimizer = torch.optim.Adam([*embedding.parameters(), *head.parameters()], lr=0.02)

    for epoch in range(5):
        dataset.set_epoch(epoch)
        total_loss = 0.0
        example_count = 0
        for bags, labels in loader:
            logits = head(embedding(*bags))
            loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, labels["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total_loss += loss.item() * len(logits)
            example_count += len(logits)
        print(f"epoch {epoch}: {example_count} examples, log loss {total_loss / example_count:.3f}")


if __name__ == "__main__":
    main()
