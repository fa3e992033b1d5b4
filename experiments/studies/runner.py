"""Run a study's trials, here or on a Ray cluster. A finished trial is on disk, and is not run again."""

import json
import logging
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from attacks import training
from dawn.errors import InvalidInput, Unavailable, one_line
from dawn.service import cache, files
from dawn.service.processes import die_with_parent
from experiments import catalogue, provenance, studies
from experiments.studies import display
from experiments.studies.design import Config, Row

Job = tuple[str, Config, Row]  # a study's name, its preset, and one trial's arguments
Finished = Iterator[tuple[int, dict[str, Any]]]


def run(
    name: str,
    preset: str,
    out: Path,
    folder: Path | None = None,
    datasets: tuple[str, ...] = (),
    model: str | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    report: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    """Writes `results.json`, `tables.md` and the figures into `out`."""
    study = studies.load(name)
    config = replace(study.presets[preset], folder=folder.resolve() if folder else None)
    config = replace(config, datasets=datasets or config.datasets)
    stamps = {dataset: _stamp(catalogue.source(dataset, config.folder)) for dataset in config.needs}
    if model:
        if not hasattr(config, "model"):
            raise InvalidInput("only the misalignment and membership studies take --model")
        config, source = replace(config, model=model), Path(model.rpartition(":")[0])
        stamps |= {model: _stamp(source)} if source.name else {}
    settings = {field: value for field, value in asdict(config).items() if field != "folder"}
    shared = {field: value for field, value in settings.items() if field not in ("datasets", "seeds")}
    trials = list({json.dumps(trial): trial for trial in study.trials(config)}.values())
    keys = (json.dumps([name, shared, stamps, trial]) for trial in trials)
    paths = [out / "trials" / f"{sha256(key.encode()).hexdigest()[:20]}.json" for key in keys]

    waiting = [at for at, path in enumerate(paths) if not path.exists()]
    jobs = [(name, config, trials[at]) for at in waiting]
    report(f"{len(trials)} trials, {len(trials) - len(jobs)} of them done already.")
    finished = _on_ray(jobs, ray_address) if ray_address else _locally(jobs, workers)
    for count, (at, result) in enumerate(finished, len(trials) - len(jobs) + 1):
        files.write(paths[waiting[at]], json.dumps(result).encode())
        report(f"[{count}/{len(trials)}] {' '.join(map(str, jobs[at][2].values()))}: {result['seconds']} s")

    done = [json.loads(path.read_bytes()) for path in paths]
    rows = [trial | row for trial, result in zip(trials, done, strict=True) for row in result["rows"]]
    results = {"version": 1, "study": name, "preset": preset, "config": settings} | provenance.describe()
    results |= {"devices": sorted({result["device"] for result in done}), "rows": rows}
    (out / "results.json").write_text(
        json.dumps(results, separators=(",", ":")).replace("},{", "},\n{") + "\n"
    )
    display.write(study, rows, out)
    with remembered():
        study.save_models(config, out)
    return results


def remembered() -> AbstractContextManager[None]:
    """The cache of trained models that all studies share."""
    return training.remembered(cache.folder() / "trained-1")


def _stamp(path: Path | None) -> list[int]:
    """Changes when the data does."""
    found = [] if path is None else [entry.stat() for entry in (path, *path.rglob("*"))]
    return [sum(status.st_size for status in found), max((status.st_mtime_ns for status in found), default=0)]


def _trial(job: Job, threads: int) -> dict[str, Any]:
    name, config, arguments = job
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # weight decay makes many, and a CPU is slow on them
    started = time.monotonic()
    try:
        with remembered(), threadpool_limits(threads):
            rows = studies.load(name).trial(config, **arguments)
    finally:
        torch.set_flush_denormal(False)  # it changes all arithmetic in the caller's thread
    rounded = json.loads(json.dumps(rows), parse_float=lambda text: round(float(text), 4))
    return {"rows": rounded, "seconds": round(time.monotonic() - started), "device": training.device().type}


def _locally(jobs: list[Job], workers: int | None) -> Finished:
    cores = os.cpu_count() or 1
    workers = min(workers or (1 if training.device().type == "cuda" else min(cores, 8)), len(jobs))
    if workers <= 1:
        yield from enumerate(_trial(job, torch.get_num_threads()) for job in jobs)
        return
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), die_with_parent)
    try:
        futures = {pool.submit(_trial, job, max(1, cores // workers)): at for at, job in enumerate(jobs)}
        yield from ((futures[future], future.result()) for future in as_completed(futures))
        pool.shutdown()  # a worker that is killed leaves its semaphores behind
    except BrokenProcessPool:
        raise Unavailable(
            "a worker died, perhaps for lack of memory: run again with fewer --workers"
        ) from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in set(multiprocessing.active_children()) - others:  # some may be deep in a trial
            worker.kill()


def _on_ray(jobs: list[Job], address: str) -> Finished:
    """Every node needs this package, and the data at the same path."""
    try:
        import ray
    except ImportError:
        raise InvalidInput("--ray needs the cluster extra: run `pip install '.[cluster]'`") from None
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise Unavailable(f"no Ray cluster answers at {address}: {one_line(error)}") from None
    try:
        remote = ray.remote(num_cpus=1, num_gpus=int("GPU" in ray.cluster_resources()))(_trial)
        running = {remote.remote(job, 1): at for at, job in enumerate(jobs)}
        while running:
            (first,), _ = ray.wait(list(running))
            yield running.pop(first), ray.get(first)
    finally:
        ray.shutdown()
