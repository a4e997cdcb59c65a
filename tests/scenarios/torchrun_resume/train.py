"""Deterministic data-parallel training. Each rank writes its own shard of checkpoints/step_N."""
import argparse
import hashlib

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint


def train_step(model, step):
    torch.manual_seed(step * dist.get_world_size() + dist.get_rank())
    x = torch.randn(32, 16)
    model.zero_grad()
    loss = torch.nn.functional.mse_loss(model(x), x.sin().sum(1, keepdim=True))
    loss.backward()
    with torch.no_grad():
        for weights in model.parameters():
            dist.all_reduce(weights.grad)
            weights -= 0.01 * weights.grad
    return loss.item()


def say(text):
    if dist.get_rank() == 0:
        print(text, flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--resume", metavar="FOLDER")
    args = parser.parse_args()

    dist.init_process_group("gloo")
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
    state = {"model": model.state_dict(), "step": torch.tensor(0)}  # shares the model's memory
    if args.resume:
        checkpoint.load(state, checkpoint_id=args.resume)
    say(f"starting after step {int(state['step'])}")

    for step in range(int(state["step"]) + 1, 101):
        say(f"step {step}/100 loss {train_step(model, step):.4f}")
        if step % 20 == 0:
            state["step"].fill_(step)
            checkpoint.save(state, checkpoint_id=f"checkpoints/step_{step}")
    weights = b"".join(tensor.numpy().tobytes() for tensor in model.state_dict().values())
    say(f"final weights sha256 {hashlib.sha256(weights).hexdigest()}")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
