"""plainrl, Stable-Baselines3 and SBX on the same work: python -m benchmarks.speed

Needs Linux, a quiet machine, and pip install -e ".[envs,peers]". Each measurement is a fresh process pinned to one
core, and the contestants take turns, so that a slow spell of the machine falls on all of them. Each table goes to
speed.json as soon as it is measured, and `make docs` puts it into the manual.
"""

import json
import tempfile
from collections.abc import Iterator
from typing import Literal, get_args

import tyro

from benchmarks import overheads
from benchmarks.contestants import WORKS
from benchmarks.timing import ROOT, Entries, Samples, interleaved, measure, middle, pinned, spread

DATA = ROOT / "benchmarks/speed.json"
SB3, SBX = {"library": "stable_baselines3"}, {"library": "sbx"}
OURS: Entries = {"plainrl": ("ours", {}), "`--compile`": ("ours", {"compile": True})}
Part = Literal["peers", "untuned", "pixels", "additions", "variants", "commands", "overheads", "gpu"]
Table = Iterator[list[str]]  # the header, then the rows


def against_peers(works: list[str], rounds: int) -> Table:
    yield ["Work", "Contestant", "Steps/s", "× SB3", "× SBX", "Of the limit", "Start-up, s", "Peak MB"]
    for name in works:
        work, entries = WORKS[name], OURS | {"SB3": ("peer", SB3)}
        entries |= {"SB3 with oneDNN": ("peer", SB3 | {"onednn": True})} if work.wide else {}
        entries |= {"SBX": ("peer", SBX), "products": ("products", {})}
        with tempfile.TemporaryDirectory() as cache:
            cold = measure("ours", name, {"compile": True}, TORCHINDUCTOR_CACHE_DIR=cache)["start_up"]
            samples = interleaved(name, entries, rounds, TORCHINDUCTOR_CACHE_DIR=cache)
        limit = middle(samples.pop("products"))
        title = f"{work.script.upper()}, {work.env_id}, width {work.width}, batch {work.batch_size}"
        title += f", an update every {work.train_frequency} steps" * (work.train_frequency > 1)
        for contestant, runs in samples.items():
            ratios = [f"{middle(runs) / middle(samples[peer]):.2f}" for peer in ("SB3", "SBX")]
            start_up = f"{middle(runs, 'start_up'):.1f}" + f"; first time {cold:.0f}" * (contestant == "`--compile`")
            share, memory = f"{middle(runs) / limit:.0%}", f"{middle(runs, 'megabytes'):.0f}"
            yield [title * (contestant == "plainrl"), contestant, spread(runs), *ratios, share, start_up, memory]


def peers(rounds: int) -> Table:
    return against_peers(["cartpole", "pendulum", "halfcheetah"], rounds)


def untuned(rounds: int) -> Table:
    return against_peers(["acrobot", "hopper"], rounds)


def pixels(rounds: int) -> Table:
    entries: Entries = OURS | {"SB3": ("peer", SB3), "SB3 with oneDNN": ("peer", SB3 | {"onednn": True})}
    filled = interleaved("pong_filled", {name: entries[name] for name in ("plainrl", "SB3")}, 1)
    samples = interleaved("pong", entries, rounds)
    yield ["Pong, batch 32, an update every 4 steps", "Steps/s", "× SB3", "Peak MB with 100,000 transitions"]
    for name, runs in samples.items():
        memory = f"{middle(filled[name], 'megabytes'):,.0f}" if name in filled else ""
        yield [name, spread(runs), f"{middle(runs) / middle(samples['SB3']):.2f}", memory]


def gpu(rounds: int) -> Table:
    yield ["Work", "Contestant", "Steps/s", "× SB3"]
    for work in ("halfcheetah_gpu", "pong_gpu"):
        samples = interleaved(work, OURS | {"SB3": ("peer", SB3)}, rounds)
        for name, runs in samples.items():
            yield [WORKS[work].env_id, name, spread(runs), f"{middle(runs) / middle(samples['SB3']):.2f}"]


def additions(rounds: int) -> Table:
    switches = {"neither": [], "LayerNorm": ["layer_norm"], "`--normalize`": ["normalize"]}
    switches["both, as by default"] = ["layer_norm", "normalize"]
    yield ["Speed, as a share of that with neither", *list(switches)[1:]]
    for work in ("cartpole", "pendulum"):
        for name, (kind, options) in OURS.items():
            entries = {title: (kind, options | dict.fromkeys(flags, True)) for title, flags in switches.items()}
            neither, *others = map(middle, interleaved(work, entries, rounds).values())
            yield [f"{WORKS[work].env_id}, {name}", *(f"{rate / neither:.2f}" for rate in others)]


def variants(rounds: int) -> Table:
    full = {"buffer_size": 10**6, "full": True}
    entries: Entries = {"dqn, a full buffer of 100,000": ("ours", {"full": True})}
    entries |= {name: ("ours", full | {"script": name}) for name in ("dqn", "double_dqn", "nstep_dqn", "per_dqn")}
    samples = interleaved("cartpole", entries, rounds)
    yield ["With a full buffer of a million", "Steps/s", "× dqn", "Peak MB"]
    for name, runs in samples.items():
        yield [name, spread(runs), f"{middle(runs) / middle(samples['dqn']):.2f}", f"{middle(runs, 'megabytes'):.0f}"]


def commands(rounds: int) -> Table:
    yield ["Task", "Contestant", "Seconds", "× plainrl's", "Mean return"]
    for work, others in [("cartpole", {"SB3": SB3}), ("pendulum", {"SB3": SB3, "SBX": SBX})]:
        samples: dict[str, Samples] = {name: [] for name in ["plainrl", *others]}
        for _ in range(rounds):
            for name, options in others.items():
                line, seconds = pinned(ROOT / f"{WORKS[work].script}.py")
                samples["plainrl"].append({"score": float(line.split()[2]), "seconds": seconds})
                samples[name].append(measure("zoo", work, options))
        for name, runs in samples.items():
            ratio, score = middle(runs, "seconds") / middle(samples["plainrl"], "seconds"), middle(runs, "score")
            yield [WORKS[work].env_id, name, spread(runs, "seconds", ".1f"), f"{ratio:.1f}", f"{score:.0f}"]


def main(parts: tuple[Part, ...] = get_args(Part)[:-1], rounds: int = 3) -> None:
    """Measure the tables of docs/speed.md, as medians with their ranges.

    Args:
        parts: Which tables. All but that of the GPU by default.
        rounds: How often each contestant runs.
    """
    for part in parts:
        rows = []
        for row in (overheads.table if part == "overheads" else globals()[part])(rounds):
            rows.append(row)
            print(" | ".join(row), flush=True)
        tables = json.loads(DATA.read_text(encoding="utf-8")) if DATA.exists() else {}
        tables[part] = {"rounds": rounds, "rows": [" | ".join(row) for row in rows]}
        DATA.write_text(json.dumps(tables, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    tyro.cli(main)
