"""Four published tables: translation, chemistry, a random forest and a stream processor."""

from collections.abc import Iterator
import csv
from pathlib import Path

import numpy as np
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution

from benchmarks.tasks.download import Repository
from benchmarks.tasks.measured import Metric
from benchmarks.tasks.measured import Problem
from benchmarks.tasks.records import Records
from benchmarks.tasks.records import Row

# Zhang and Duh (2020). The grid is about nine tenths full.
_HPO_NMT = Repository(
    "Este1le/hpo_nmt", "7bd0a402b332a6fdea8bdfeabb0271afa5c5be1f", "wide/nmt", root="datasets/"
)
_NMT_CHECKSUMS = {
    "so-en.hyps": "0564b44e795d22b6a8f660bd6672e210fa544b0cacf03b913cbec50d95e93d7e",
    "so-en.evals": "4e95d872c15a0af35a1b7672ae979c794c9022ee1b53c821d7a8b646dd023bb7",
    "sw-en.hyps": "e2642bc6f6ed6afe060e13fe699fa2dcd569f5311ee72eea55db87e37f25b725",
    "sw-en.evals": "a2be8d462a621948afe782e2ad398a8832c98c26d8ca5992357af9278e0f1d4f",
}


def _nmt(problem: Problem, languages: str, data_dir: Path | None) -> Records:
    files = f"{languages}.hyps", f"{languages}.evals"
    paths = tuple(_HPO_NMT.fetch(file, _NMT_CHECKSUMS[file], data_dir) for file in files)
    return Records(problem, _read_nmt, paths)


def _read_nmt(hyps: Path, evals: Path) -> Iterator[Row]:
    for line in np.hstack([np.loadtxt(hyps), np.loadtxt(evals)[:, :2]]).tolist():
        yield dict(zip([*_NMT.space, "bleu", "gpu_time"], line, strict=True))


_NMT = Problem(
    "nmt",
    "Transformer for low-resource machine translation",
    space={
        "bpe_symbols": CategoricalDistribution([1000, 2000, 4000, 8000, 16000, 32000]),
        "num_layers": CategoricalDistribution([1, 2, 4, 6]),
        "num_embed": CategoricalDistribution([256, 512, 1024]),
        "feed_forward_num_hidden": CategoricalDistribution([1024, 2048]),
        "attention_heads": CategoricalDistribution([8, 16]),
        "initial_learning_rate": CategoricalDistribution([0.0003, 0.0006, 0.001]),
    },
    source=_nmt,
    metric=Metric("bleu", "BLEU on the development set", "maximize"),
    second_metric=Metric("gpu_time", "log10 of the GPU time", "minimize", log=True),
    cost="gpu_time",
    datasets=("sw-en",),
    related=("so-en",),  # it has no run with six layers, so those score as four do
)

# Perera et al. (2018), as the Olympus project keeps it. Reagents are written as SMILES.
_OLYMPUS = Repository(
    "aspuru-guzik-group/olympus",
    "440b6b58ebfcaa2391cff7e94b570fb4fda98d68",
    "wide/olympus/suzuki_edbo",
    root="src/olympus/datasets/dataset_suzuki_edbo/",
)


def _suzuki(problem: Problem, dataset: str, data_dir: Path | None) -> Records:
    sha256 = "0aefcd2d26b35b6388e69e8d5f00438a209f09157280c264fc9d98597fad8b48"
    return Records(problem, _read_suzuki, (_OLYMPUS.fetch("data.csv", sha256, data_dir),))


def _read_suzuki(path: Path) -> Iterator[Row]:
    for *reagents, percentage in csv.reader(path.read_text().splitlines()):
        yield dict(zip(_SUZUKI.space, reagents, strict=True)) | {"yield": float(percentage)}


_SUZUKI = Problem(
    "suzuki",
    "Reagents of a Suzuki-Miyaura coupling",
    space={
        "electrophile": CategoricalDistribution(
            [
                "ClC1=CC=C(N=CC=C2)C2=C1",
                "BrC1=CC=C(N=CC=C2)C2=C1",
                "O=S(OC1=CC=C(N=CC=C2)C2=C1)(C(F)(F)F)=O",
                "IC1=CC=C(N=CC=C2)C2=C1",
            ]
        ),
        "nucleophile": CategoricalDistribution(
            [
                "CC1=CC=C(N(C2CCCCO2)N=C3)C3=C1B(O)O",
                "CC1=CC=C(N(C2CCCCO2)N=C3)C3=C1B4OC(C)(C)C(C)(C)O4",
                "CC1=CC=C(N(C2CCCCO2)N=C3)C3=C1[B-](F)(F)F",
            ]
        ),
        "base": CategoricalDistribution(
            [
                "[Na+].[OH-]",
                "OC([O-])=O.[Na+]",
                "[Cs+].[F-]",
                "O=P([O-])([O-])[O-].[K+].[K+].[K+]",
                "[K+].[OH-]",
                "CC([O-])C.[Li+]",
                "CCN(CC)CC",
            ]
        ),
        "ligand": CategoricalDistribution(
            [
                "CC(P(C(C)(C)C)C(C)(C)C)(C)C",
                "P(C1=CC=CC=C1)(C2=CC=CC=C2)C3=CC=CC=C3",
                "CC(C)(C)P(C(C)(C)C)C1=CC=C(N(C)C)C=C1",
                "P(C1CCCCC1)(C2CCCCC2)C3CCCCC3",
                "CC1=CC=CC=C1P(C2=CC=CC=C2C)C3=CC=CC=C3C",
                "CCCCP(C12C[C@@H]3C[C@@H](C[C@H](C2)C3)C1)C45C[C@H]6C[C@@H](C5)C[C@@H](C4)C6",
                "COC1=CC=CC(OC)=C1C2=C(P(C3CCCCC3)C4CCCCC4)C=CC=C2",
                "CC(C)(P(C(C)(C)C)[c-]1cccc1)C.CC(C)(P(C(C)(C)C)[c-]2cccc2)C.[Fe+2]",
                "CC(C1=C(C2=CC=CC=C2P(C3CCCCC3)C4CCCCC4)C(C(C)C)=CC(C(C)C)=C1)C",
                "[c-]1(P(C2=CC=CC=C2)C3=CC=CC=C3)cccc1.[c-]4(P(C5=CC=CC=C5)C6=CC=CC=C6)cccc4.[Fe+2]",
                "CC1(C)C2=C(OC3=C1C=CC=C3P(C4=CC=CC=C4)C5=CC=CC=C5)C(P(C6=CC=CC=C6)C7=CC=CC=C7)=CC=C2",
            ]
        ),
        "solvent": CategoricalDistribution(["N#CC", "C1COCC1", "O=CN(C)C", "CO"]),
    },
    source=_suzuki,
    metric=Metric("yield", "yield in percent", "maximize"),
    datasets=("edbo",),
)

# Van Rijn and Hutter (2018): 500 configurations on each of 94 OpenML tasks.
_PIMP = Repository(
    "janvanrijn/openml-pimp",
    "349043fb324a29e2ee5463d1c85bfd40213fe4fe",
    "wide/pimp",
    root="KDD2018/data/arff/",
)


def _forest(problem: Problem, task_id: str, data_dir: Path | None) -> Records:
    sha256 = "b6cb2e2bc6a02ec2e8a7c6ac0ee7ecc0eeae9e5664a2318f6e207f17e0dddd07"
    path = _PIMP.fetch("random_forest.arff", sha256, data_dir)
    return Records(problem, _read_forest, (path, task_id))


def _read_forest(path: Path, task_id: str) -> Iterator[Row]:
    header, _, data = path.read_text().partition("@DATA\n")
    columns = [line.split()[1] for line in header.splitlines() if line.startswith("@ATTRIBUTE")]
    names = [column.rpartition("__")[2] for column in columns]
    for line in csv.DictReader(data.splitlines(), names):
        if line["task_id"] == task_id:
            yield {
                "bootstrap": line["bootstrap"] == "True",
                "criterion": line["criterion"],
                "max_features": float(line["max_features"]),
                "min_samples_leaf": int(line["min_samples_leaf"]),
                "min_samples_split": int(line["min_samples_split"]),
                "imputer_strategy": line["strategy"],
                "accuracy": float(line["predictive_accuracy"]),
            }


_FOREST = Problem(
    "pimp_forest",
    "scikit-learn's random forest of 100 trees on tabular classification",
    space={
        "bootstrap": CategoricalDistribution([True, False]),
        "criterion": CategoricalDistribution(["gini", "entropy"]),
        "max_features": FloatDistribution(0.1, 0.9),
        "min_samples_leaf": IntDistribution(1, 20),
        "min_samples_split": IntDistribution(2, 20),
        "imputer_strategy": CategoricalDistribution(["mean", "median", "most_frequent"]),
    },
    source=_forest,
    metric=Metric("accuracy", "cross-validated accuracy", "maximize"),
    datasets=("14",),
    related=("6", "12", "16", "28"),
    held_out=True,
)

# From the MOOT collection, by Tim Menzies. The grid is full.
_MOOT = Repository(
    "timm/moot", "213335cd5e57880fb63545a7b68de83ffbc2e582", "wide/moot", root="optimize/"
)


def _storm(problem: Problem, dataset: str, data_dir: Path | None) -> Records:
    sha256 = "53acac1c67b1b1e5c74d39d47b27b9c8f0aea14851da66a56e55370f6e526b52"
    return Records(problem, _read_storm, (_MOOT.fetch("config/SS-J.csv", sha256, data_dir),))


def _read_storm(path: Path) -> Iterator[Row]:
    for line in csv.DictReader(path.read_text().splitlines()):
        yield {name: float(text) for name, text in line.items()}


_STORM = Problem(
    "storm",
    "Settings of an Apache Storm topology",
    space={
        "Spouts": CategoricalDistribution([1, 3]),
        "Max_spout": CategoricalDistribution([10, 100, 1000, 10_000]),
        "Sorters": CategoricalDistribution([1, 2, 3, 6, 9, 12, 15, 18]),
        "Emit_freq": CategoricalDistribution([1, 10, 60, 120, 300]),
        "Chunk_size": CategoricalDistribution([100_000, 1_000_000, 2_000_000, 10_000_000]),
        "Message_size": CategoricalDistribution([1000, 10_000, 100_000]),
    },
    source=_storm,
    metric=Metric("Throughput+", "throughput", "maximize"),
    second_metric=Metric("Latency-", "log10 of the latency", "minimize", log=True),
    datasets=("ss-j",),
    held_out=True,
)

PROBLEMS = (_NMT, _SUZUKI, _FOREST, _STORM)
