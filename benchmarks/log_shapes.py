"""Large logs in the shapes that real jobs write. In each, one rank runs out of memory half way."""

import random
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

FAILED_RANK = 5
LIBRARY = "/home/kim/envs/fit/lib/python3.12/site-packages/torch"
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 3.00 GiB."

Draw = random.Random


def step_line(draw: Draw, step: int) -> str:
    return f"step {step} loss {draw.random() * 3:.4f} lr 2.0e-04 time {draw.randrange(999)} ms\n"


def crash(rank: int, message: str) -> str:
    frames = [("/home/kim/fit.py", 140, "<module>", "run()")]
    frames += [
        (f"{LIBRARY}/nn/modules/module.py", 1750 + n, "_call_impl", "return call(*args)")
        for n in range(8)
    ]
    lines = [f'  File "{path}", line {n}, in {name}\n    {code}' for path, n, name, code in frames]
    text = "\n".join(["Traceback (most recent call last):", *lines, message])
    return "".join(f"[rank{rank}]: {line}\n" for line in text.split("\n"))


def timeouts(ranks: int) -> str:
    return "".join(
        f"[rank{rank}]:[E302 10:15:{rank % 60:02}.{rank:06} ProcessGroupNCCL.cpp:616] "
        f"[Rank {rank}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=4410, "
        f"OpType=ALLREDUCE, Timeout(ms)=600000) ran for {600000 + rank} milliseconds before "
        "timing out.\n"
        for rank in range(ranks)
        if rank != FAILED_RANK
    )


def bars(draw: Draw, _: int) -> Iterator[str]:
    """One progress bar, redrawn for ever with carriage returns."""
    for tick in count():
        done = tick % 4000
        bar = "\u2588" * (done // 400)
        yield (
            f"\rEpoch {tick // 4000}: {done // 40:3}%|{bar:10}| {done}/4000 "
            f"[03:{done % 60:02}<09:10, {draw.random() * 5:.2f}it/s, loss={draw.random():.3f}]"
        )


def warnings(draw: Draw, _: int) -> Iterator[str]:
    """One harmless warning after every step."""
    for step in count():
        yield step_line(draw, step)
        yield f"{LIBRARY}/utils/checkpoint.py:295: FutureWarning: "
        yield "`torch.cpu.amp.autocast(args...)` is deprecated. Please use "
        yield "`torch.amp.autocast('cpu', args...)` instead.\n  with torch.enable_grad():\n"


def requests(draw: Draw, _: int) -> Iterator[str]:
    """A vLLM server under Ray, in colour, logging each request."""
    for tick in count():
        name = f"cmpl-{draw.getrandbits(128):032x}"
        head = f"\x1b[36m(Replica pid={7000 + tick % 8})\x1b[0m INFO 03-02 10:{tick % 60:02}:11"
        yield f"{head} logger.py:39] Received request {name}: prompt: 'Name a river', params: "
        yield f"SamplingParams(top_p=0.9, max_tokens={draw.randrange(999)}, ignore_eos=False)\n"
        yield f"{head} engine.py:275] Added request {name}.\n"
        yield f"{head} metrics.py:455] Avg generation throughput: {draw.random():.1f} tokens/s\n"
        yield f'INFO:     10.2.0.4:{tick % 60000} - "POST /v1/completions HTTP/1.1" 200 OK\n'


def nccl_info(draw: Draw, ranks: int) -> Iterator[str]:
    """NCCL_DEBUG=INFO from every rank, with a step now and then."""
    for step in count():
        for rank in draw.choices(range(ranks), k=49):
            peer = (rank + 1) % ranks
            link = f"Channel {draw.randrange(16):02}/0 : {rank}[{rank % 8}] -> {peer}[{peer % 8}]"
            messages = [
                *[f"{link} via P2P/CUMEM"] * 2,
                f"{link} [send] via NET/IB/{rank % 2}/GDRDMA",
                f"Trees [0] {peer}/-1/-1->{rank}->0 [1] {peer}/-1/-1->{rank}->0",
                "Connected all trees",
                "16 coll channels, 0 nvls channels, 16 p2p channels",
                f"Bootstrap : Using ib0:10.2.0.{rank // 8}<0>",
                "Using network IB",
                f"comm 0x{draw.getrandbits(44):x} rank {rank} nranks {ranks} - Init COMPLETE",
            ]
            speaker = f"node{rank // 8:02}:{7000 + rank}:{9000 + rank} [{rank % 8}]"
            yield f"{speaker} NCCL INFO {draw.choice(messages)}\n"
        yield step_line(draw, step)


def tracebacks(draw: Draw, ranks: int) -> Iterator[str]:
    """Every rank prints a traceback for a bad sample at every step, and goes on."""
    every_rank = [crash(rank, "OSError: image file is truncated") for rank in range(ranks)]
    for step in count():
        yield from every_rank
        yield step_line(draw, step)


def steps(draw: Draw, _: int) -> Iterator[str]:
    return (step_line(draw, step) for step in count())


def metrics(draw: Draw, _: int) -> Iterator[str]:
    """A measurement called 'error' on every line, so that the prefilter can skip none."""
    return (
        f"step {step} val error: {draw.random():.4f} lr 2.0e-04 time 912 ms\n" for step in count()
    )


def rejections(draw: Draw, _: int) -> Iterator[str]:
    """An error for most items, each in new words, as RDKit prints for a model's molecules."""
    for step in count():
        yield step_line(draw, step)
        for _ in range(500):
            molecule = "".join(draw.choices(["C", "c1", "N", "O", "(=O)", "Cl", ")"], k=30))
            yield f"[07:{step % 60:02}:24] SMILES Parse Error: unclosed ring in: {molecule}\n"


class Shape(NamedTuple):
    """`target` is the most that a diagnosis should take, as a multiple of grep's time."""

    body: Callable[[Draw, int], Iterator[str]]
    ranks: int
    target: float | None
    line_end: str = "\n"


SHAPES = {
    "tqdm": Shape(bars, 8, 3),
    "warning": Shape(warnings, 8, 3),
    "vllm": Shape(requests, 8, 3),
    "nccl-64": Shape(nccl_info, 64, 5),
    "nccl-512": Shape(nccl_info, 512, 5),
    "tracebacks": Shape(tracebacks, 512, 10),
    "one-line": Shape(steps, 8, None, line_end=" "),
    "error-metric": Shape(metrics, 8, None),
    "error-per-item": Shape(rejections, 8, None),
}


def write_log(path: Path, shape: Shape, size: int) -> None:
    body = shape.body(random.Random(0), shape.ranks)
    with path.open("w", encoding="utf-8", newline="") as log:
        for failure in (crash(FAILED_RANK, OUT_OF_MEMORY), timeouts(shape.ranks)):
            parts, length = [], 0
            # Ten megabytes are drawn and then repeated, since drawing is far slower than reading.
            while length < min(size // 2, 10**7) or not parts[-1].endswith(("\n", "]")):
                parts.append(next(body))
                length += len(parts[-1])
            stretch = "".join(parts)
            log.write(
                (stretch * round(size / 2 / len(stretch.encode())) + failure).replace(
                    "\n", shape.line_end
                )
            )
