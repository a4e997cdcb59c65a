"""A steady PyTorch job: DataLoader workers that start anew each epoch, a line for each step, and checkpoints."""
import argparse
import ctypes
import itertools
import os
import time

import torch  # type: ignore[import]

STEPS_PER_EPOCH, BATCH, WORKERS = 128, 64, 2
SAVE_EVERY = 50


class Images(torch.utils.data.Dataset):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return torch.randn(3, 32, 32), index % 10


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--resume")
    parser.add_argument("--save-every", type=int, default=SAVE_EVERY)
    parser.add_argument("--crash-after", type=int, help="steps of this attempt")
    parser.add_argument("--workers", type=int, default=WORKERS)
    parser.add_argument("--batch", type=int, default=BATCH)
    parser.add_argument("--pause", type=float, default=0, help="seconds in each step, as if it waited for a GPU")
    arguments = parser.parse_args()

    nn = torch.nn
    model = nn.Sequential(nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2),
                          nn.Conv2d(64, 64, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    done = 0
    if arguments.resume:
        state = torch.load(arguments.resume)
        model.load_state_dict(state["model"])
        done = state["step"]

    os.makedirs("checkpoints", exist_ok=True)
    loader = torch.utils.data.DataLoader(Images(STEPS_PER_EPOCH * arguments.batch), batch_size=arguments.batch,
                                         num_workers=arguments.workers)
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    for step, (images, labels) in enumerate(batches, done + 1):
        loss = nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        time.sleep(arguments.pause)
        print(f"step {step} loss {loss.item():.4f}", flush=True)
        if step % arguments.save_every == 0:
            torch.save({"step": step, "model": model.state_dict()}, f"checkpoints/step_{step}.pt")
        if step - done == arguments.crash_after:
            print(f"dying at {time.monotonic()}", flush=True)
            ctypes.string_at(0)


if __name__ == "__main__":
    main()
