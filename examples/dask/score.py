"""Scores chunks of data on Dask workers: python score.py ../spirals/model

The model travels as compiled code for every CPU level, so the workers need not read or compile it.
"""

import sys

import numpy as np
from distributed import Client, LocalCluster
from numpy.typing import NDArray

import ingot


def score(chunk: int, model: ingot.Model) -> NDArray[np.float32]:
    points = np.random.default_rng(chunk).uniform(-1, 1, (10_000, 2)).astype(np.float32)
    (scores,) = model(point=points).values()
    return scores


def main() -> None:
    # With `reproducible`, it does not matter which worker's CPU gets a chunk.
    model = ingot.load(sys.argv[1], reproducible=True)
    chunks = range(8)
    with LocalCluster(n_workers=2, dashboard_address=None) as cluster, Client(cluster) as client:  # type: ignore[no-untyped-call]
        sent = client.scatter(model, broadcast=True)
        scores = np.concatenate(client.gather(client.map(score, chunks, model=sent)))
        workers = len(client.nthreads())
    same = np.array_equal(scores, np.concatenate([score(chunk, model) for chunk in chunks]))
    print(f"Scored {len(scores)} points on {workers} workers; the bits equal this process's: {same}")


if __name__ == "__main__":
    main()
