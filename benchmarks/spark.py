"""`gateway.spark` against Spark's own FPGrowth, in local mode on the same cores, from Parquet to Arrow."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.kit import Bench, Figure, best_time
from benchmarks.kit.data import fimi, quest, sensors
from gateway.core.items import Batch

TARGET = 5


def run(bench: Bench) -> Iterator[Figure]:
    try:
        from pyspark.sql import SparkSession
    except ModuleNotFoundError:
        print("Skipped: this topic needs Java and the `spark` extra.")
        return
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    builder = SparkSession.builder.master("local[*]").config(map=settings | {"spark.driver.memory": "8g"})
    ratios = []
    with builder.getOrCreate() as session:
        session.sparkContext.setLogLevel("ERROR")
        for number, (name, batch, support) in enumerate(_cases(bench)):
            frame = session.read.parquet(_written(batch, bench.scratch / str(number)))
            ours, found = best_time(partial(_ours, frame, support), runs=2, patience=20)
            theirs, expected = best_time(partial(_theirs, frame, support), runs=2, patience=20)
            assert sorted(found["count"].to_pylist()) == sorted(expected["freq"].to_pylist()), name
            ratios.append(theirs / ours)
            note = f"{len(found):,} itemsets; {ours:.1f} s against {theirs:.1f}"
            yield Figure(f"{name}, {len(batch):,} rows at {support:.2%}", ratios[-1], "x", note=note)
    yield Figure("Against FPGrowth, geometric mean", geometric_mean(ratios), "x", at_least=TARGET)


def _ours(frame: Any, support: float) -> pa.Table:
    from gateway.spark import frequent_itemsets

    return frequent_itemsets(frame, min_support=support).toArrow()


def _theirs(frame: Any, support: float) -> pa.Table:
    from pyspark.ml.fpm import FPGrowth

    return FPGrowth(minSupport=support).fit(frame).freqItemsets.toArrow()


def _cases(bench: Bench) -> Iterator[tuple[str, Batch, float]]:
    for name, support in (("retail", 0.001), ("appliances", 0.1)):
        if path := bench.public(f"fimi/{name}.dat"):
            yield name, fimi(path), support
    # FPGrowth needs minutes for a million of these baskets.
    yield "Simulated T10I4", quest(200_000), 0.002
    yield "Simulated 30 sensors", sensors(100_000, count=30), 0.15


def _written(batch: Batch, folder: Path, files: int = 8) -> str:
    names = pa.array([item.name for item in batch.items])
    table = pa.table(
        {"items": pa.LargeListArray.from_arrays(batch.rows.offsets, names.take(batch.rows.items))}
    )
    folder.mkdir()
    size = -(-len(table) // files)
    for number in range(files):
        pq.write_table(table.slice(number * size, size), folder / f"{number}.parquet")
    return str(folder)
