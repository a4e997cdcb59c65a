"""Deterministic training with checkpoints and fault injection."""
import argparse
import ctypes
import hashlib
import io
import os
import signal
import time

import torch


def due(variable, step):
    """True the first time that `step`, listed in the variable, is reached in this directory."""
    if str(step) not in os.environ.get(variable, "").split(","):
        return False
    if os.environ.get("FAULT_REPEAT"):
        return True
    marker = f".fired-{variable}-{step}"
    if os.path.exists(marker):
        return False
    open(marker, "w").close()
    return True


def inject_fault(default):
    kind = os.environ.get("FAULT", default)
    if kind == "segv":
        ctypes.string_at(0)
    elif kind == "abort":
        os.abort()
    elif kind == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    elif kind == "hang":
        time.sleep(3600)
    raise RuntimeError("injected fault")


class DyingFile(io.FileIO):
    """A file whose writer dies once `budget` bytes are on disk."""

    def __init__(self, path, budget):
        super().__init__(path, "w")
        self.budget = budget

    def write(self, data):
        data = bytes(data)
        if len(data) >= self.budget:
            super().write(data[:self.budget])
            inject_fault("kill")
        self.budget -= len(data)
        return super().write(data)


def save_checkpoint(state, directory):
    step = state["step"]
    path = os.path.join(directory, "last.pt" if os.environ.get("CKPT_OVERWRITE") else f"step_{step}.pt")
    target = path + ".tmp" if os.environ.get("CKPT_ATOMIC") else path
    if due("CRASH_IN_SAVE", step):
        whole = io.BytesIO()
        torch.save(state, whole)
        torch.save(state, DyingFile(target, whole.tell() // 2))
    torch.save(state, target)
    if target != path:
        os.replace(target, path)
    print(f"saved {path}", flush=True)


def weights_hash(model):
    digest = hashlib.sha256()
    for tensor in model.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()


def train_step(model, optimizer, step):
    x = torch.randn(32, 16)
    loss = torch.nn.functional.mse_loss(model(x), x.sin().sum(1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    if due("CRASH_AT_STEP", step):
        inject_fault("segv")
    optimizer.step()
    return loss.item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--resume", metavar="PATH")
    parser.add_argument("--steps", type=int, default=120)
    parser.add_argument("--save-every", type=int, default=20)
    parser.add_argument("--out", default="checkpoints")
    args = parser.parse_args()

    torch.set_num_threads(1)
    torch.use_deterministic_algorithms(True)
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(16, 256), torch.nn.Tanh(),
                                torch.nn.Dropout(0.1), torch.nn.Linear(256, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    done = 0
    if args.resume:
        state = torch.load(args.resume)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        torch.set_rng_state(state["rng"])
        done = state["step"]
        print(f"resumed from {args.resume}", flush=True)

    os.makedirs(args.out, exist_ok=True)
    for step in range(done + 1, args.steps + 1):
        loss = train_step(model, optimizer, step)
        print(f"step {step}/{args.steps} loss {loss:.4f}", flush=True)
        if step % args.save_every == 0:
            save_checkpoint({"step": step, "model": model.state_dict(), "rng": torch.get_rng_state(),
                             "optimizer": optimizer.state_dict()}, args.out)
        time.sleep(float(os.environ.get("STEP_SECONDS", 0)))
    print("final weights sha256", weights_hash(model))


if __name__ == "__main__":
    main()
