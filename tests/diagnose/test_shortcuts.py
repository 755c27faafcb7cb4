"""The reader's shortcuts give what the long way gives."""

import random
import re
import runpy
from itertools import islice
from pathlib import Path

import pytest
from log_samples import OOM

from kbtool.corpus.load import load_corpus
from kbtool.diagnose.readers.cleaning import cleaned
from kbtool.diagnose.readers.lines import LineReader
from kbtool.diagnose.readers.log import read_log
from kbtool.locations import bundled_roots
from kbtool.text import ESCAPE_SEQUENCE, TYPOGRAPHIC, normalise

CODES = ["\x1b[36m", "\x1b[0m", "\x1b[1;31m", "\x1b[m", "\x1b[K", "\x1b(B", "\x1b]0;title\x07"]
ADDRESSED = "n1:4:5 [0] NCCL INFO comm 0x{:012x} rank 0 nranks 2 cudaDev 0 - Init COMPLETE"


def events(index, lines, prefilter):
    content = "\n".join(lines).encode()
    chunks = [content[at : at + 5000] for at in range(0, len(content), 5000)]
    [log] = read_log(LineReader(index), "job.out", chunks, prefilter=prefilter)
    return [(event.line, event.text, event.count) for event in log.events]


@pytest.mark.parametrize("seed", range(20))
def test_cleaning_leaves_plain_text(seed):
    draw = random.Random(seed)
    words = [*CODES, *draw.sample(sorted(TYPOGRAPHIC), 2), "\u2588", "Err", "or", " ", "\n"]
    text = "".join(draw.choices(words, k=60))
    plain = re.sub(ESCAPE_SEQUENCE, "", text).translate(str.maketrans(TYPOGRAPHIC))
    assert cleaned(text.encode()).decode() == plain


@pytest.mark.parametrize("line", [OOM, "KeyError: 3", "Exception", "Exception\r", "step 5 error"])
def test_one_line_is_found_in_a_crowd_of_harmless_errors(index, line):
    lines = [f"step {step} val error: 0.{step % 97:02}" for step in range(1000, 3000)]
    lines[1500] = line
    assert events(index, lines, True) == events(index, lines, False)


def test_an_error_is_found_among_lines_that_differ_in_an_address(index):
    draw = random.Random(0)
    lines = [ADDRESSED.format(draw.getrandbits(48)) for _ in range(150)]
    lines[100] = lines[100].replace("INFO", "WARN").replace("Init COMPLETE", "Init failed")
    found = events(index, lines, True)
    assert found == events(index, lines, False)
    assert 101 in [line for line, _, _ in found]


@pytest.mark.parametrize("name", ["warning", "vllm", "error-metric"])
def test_no_signature_makes_every_line_of_an_ordinary_log_worth_reading(index, name):
    shapes = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "log_shapes.py"))
    shape, reader = shapes["SHAPES"][name], LineReader(index)
    text = "".join(islice(shape.body(random.Random(0), shape.ranks), 20))
    lines = [normalise(line) for line in text.splitlines()]
    assert [line for line in lines if not reader.read(line, 0).is_plain] == []


def test_a_signature_with_a_number_is_found_after_its_shape_has_been_seen(index):
    for entry in load_corpus(bundled_roots()).entries.values():
        for example in (text for each in entry.signatures for text in each.matches[:1]):
            line = normalise(example.splitlines()[-1])
            fresh, taught = LineReader(index), LineReader(index)
            taught.read(re.sub(r"\d", "7", line), 0)
            assert taught.read(line, 0).matches == fresh.read(line, 0).matches, line
