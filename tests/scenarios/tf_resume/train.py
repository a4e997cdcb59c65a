"""Deterministic training with a Saver, which writes checkpoints/model-N."""
import argparse
import hashlib
import os

import numpy as np
import tensorflow.compat.v1 as tf


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--restore", metavar="PREFIX")
    args = parser.parse_args()

    random = np.random.RandomState(0)
    x = tf.placeholder(tf.float32, [32, 16])
    hidden, output = (tf.Variable(random.randn(*shape) / 8, dtype=tf.float32) for shape in [(16, 64), (64, 1)])
    loss = tf.reduce_mean(tf.square(tf.tanh(x @ hidden) @ output - tf.reduce_sum(tf.sin(x), 1, keepdims=True)))
    global_step = tf.train.create_global_step()
    train = tf.train.AdamOptimizer(1e-2).minimize(loss, global_step)
    saver = tf.train.Saver()
    os.makedirs("checkpoints", exist_ok=True)

    with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)) as session:
        if args.restore:
            saver.restore(session, args.restore)
        else:
            session.run(tf.global_variables_initializer())
        done = session.run(global_step)
        print(f"starting after step {done}", flush=True)
        for step in range(done + 1, 101):
            value, _ = session.run([loss, train], {x: np.random.RandomState(step).randn(32, 16)})
            print(f"step {step}/100 loss {value:.4f}", flush=True)
            if step % 20 == 0:
                saver.save(session, "checkpoints/model", global_step=step)
        weights = b"".join(array.tobytes() for array in session.run([hidden, output]))
    print("final weights sha256", hashlib.sha256(weights).hexdigest())


if __name__ == "__main__":
    main()
