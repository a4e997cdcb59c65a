"""A tiny GPT-2 under the Transformers Trainer, which can die inside a save."""
import argparse
import hashlib
import io
import os
import signal

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments, set_seed


class DyingFile(io.FileIO):
    """A file whose writer is killed once `budget` bytes are on disk."""

    def __init__(self, path, budget):
        super().__init__(path, "w")
        self.budget = budget

    def write(self, data):
        data = bytes(data)
        if len(data) >= self.budget:
            super().write(data[:self.budget])
            os.kill(os.getpid(), signal.SIGKILL)
        self.budget -= len(data)
        return super().write(data)


def die_in_save(step):
    """Die halfway through the optimizer state of that step, once in this directory."""
    marker = f".fired-CRASH_IN_SAVE-{step}"
    real_save = torch.save

    def save(state, path, **options):
        if str(path).endswith(f"checkpoint-{step}/optimizer.pt") and not os.path.exists(marker):
            open(marker, "w").close()
            whole = io.BytesIO()
            real_save(state, whole, **options)
            path = DyingFile(path, whole.tell() // 2)
        real_save(state, path, **options)

    torch.save = save


class SayStart(TrainerCallback):
    def on_train_begin(self, args, state, control, **rest):
        print(f"starting after step {state.global_step}", flush=True)


def weights_hash(model):
    digest = hashlib.sha256()
    for tensor in model.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--resume_from_checkpoint", metavar="PATH", nargs="?", const=True,
                        help="without PATH, the Trainer chooses")
    parser.add_argument("--output_dir", default="out")
    parser.add_argument("--max_steps", type=int, default=120)
    parser.add_argument("--save_steps", type=int, default=20)
    args = parser.parse_args()
    if os.environ.get("CRASH_IN_SAVE"):
        die_in_save(os.environ["CRASH_IN_SAVE"])

    torch.set_num_threads(1)
    torch.use_deterministic_algorithms(True)
    set_seed(0)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=32, n_positions=16, n_embd=16, n_layer=1, n_head=2,
                                       bos_token_id=0, eos_token_id=0))
    rows = (torch.randint(32, (200, 1)) + torch.arange(16)) % 32
    trainer = Trainer(
        model=model,
        callbacks=[SayStart()],
        train_dataset=[{"input_ids": row, "labels": row} for row in rows],
        args=TrainingArguments(output_dir=args.output_dir, max_steps=args.max_steps, save_steps=args.save_steps,
                               per_device_train_batch_size=8, learning_rate=1e-2, logging_steps=10,
                               seed=0, use_cpu=True, report_to="none"))
    trainer.train(resume_from_checkpoint=args.resume_from_checkpoint)
    print("final weights sha256", weights_hash(model))


if __name__ == "__main__":
    main()
