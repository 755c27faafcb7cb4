"""What is offered to read when no card is sure, and what is not."""

import random
import re

import pytest
from log_samples import EXITED, LIBRARY, MAIN, PACKAGES, STEP, steps, traceback

from kbtool.diagnose.query import answer_text
from kbtool.diagnose.wordings import first_fit
from kbtool.patterns import diagnosis_data, wording_patterns
from kbtool.regexes import regex

WORDINGS = diagnosis_data("wordings")["wordings"]
KEYS = {"tells_of", "cards", "pattern", "example", "near_miss"}


def offered(answer):
    return [result.id for result in answer.results if result.status == "related"]


@pytest.mark.parametrize("wording", WORDINGS, ids=lambda wording: wording["tells_of"])
def test_a_wording_fits_its_example_and_not_its_near_miss(wording, index):
    assert KEYS <= set(wording) <= KEYS | {"context", "unless", "is_vague", "in_own_code"}
    assert set(wording["cards"]) <= set(index.ids)
    for name, fits in (("example", True), ("near_miss", False)):
        assert bool(first_fit(wording, [wording[name]], wording[name])) is fits, name


def test_the_stored_patterns_match_as_freshly_compiled_ones(index):
    lines = [wording[name] for wording in WORDINGS for name in ("example", "near_miss")]
    lines += [line.upper() for line in random.Random(0).sample(lines, 20)]
    for source in filter(None, (each for row in WORDINGS for each in wording_patterns(row))):
        stored, fresh = regex(source), re.compile(source)
        assert list(filter(stored.search, lines)) == list(filter(fresh.search, lines))


@pytest.mark.parametrize(
    ("line", "card"),
    [
        (
            "ERROR: zorbl has exceeded its memory quota and will be terminated",
            "slurm-out-of-memory",
        ),
        ("FATAL ERROR: Unable to access config file zorbl.conf", "storage-path-missing"),
        ("ERROR: zorbl failed", "workflow-step-failed"),
        ("error: zorbl was not built with GPU support", "gpu-support-not-built"),
    ],
)
def test_an_unknown_programs_wording_leads_to_its_card_without_confidence(diagnose, line, card):
    answer = diagnose("zorbl 2.1", line)
    assert (answer.confident, offered(answer)[0]) == (False, card)


def test_a_wording_quotes_its_line_and_comes_before_a_later_abort(diagnose):
    abort = "job.sh: line 9: 2192 Aborted (core dumped) zorbl min.conf"
    first = diagnose("FATAL ERROR: Unable to access config file min.conf", abort).results[0]
    assert first.why == "its wording tells of a missing file or folder"
    assert "min.conf" in first.evidence[0].text


def test_a_pasted_log_whose_loss_is_not_a_number_gets_that_card(index, tmp_path):
    log = "\n".join([*steps(3), "epoch: 0|step: 3184|act_loss: inf|cri_loss: inf"])
    assert "training-diverged-nan" in offered(answer_text(index, log))


def test_a_call_that_fails_inside_a_library_suggests_versions(diagnose):
    message = "TypeError: _write_item() missing 1 required positional argument: 'layout'"
    inside = diagnose(*traceback(message, MAIN, STEP, LIBRARY))
    assert offered(inside) == ["python-package-version-mismatch"]
    assert offered(diagnose(*traceback(message, MAIN, STEP))) == []


GETATTR = (f"{PACKAGES}/torch/nn/modules/module.py", 1709, "__getattr__", "raise AttributeError(")


@pytest.mark.parametrize(
    "crash",
    [
        traceback("ValueError: Input contains NaN, infinity or a value too large", MAIN, LIBRARY),
        traceback("AttributeError: 'Net' object has no attribute 'gate'", MAIN, STEP, GETATTR),
        traceback("RuntimeError: torch.cat(): expected a non-empty list of Tensors", MAIN, STEP),
        traceback("RuntimeError: grad can be implicitly created only for scalar outputs"),
        ["Failed to download (trying next):", *traceback("KeyError: 'label'"), EXITED],
    ],
)
def test_a_mistake_in_the_program_gets_no_card_for_its_words(diagnose, crash):
    answer = diagnose(*crash)
    assert answer.failure.is_own_code
    assert offered(answer) == []


def test_shapes_that_do_not_fit_get_no_card_when_pasted_alone(index):
    answer = answer_text(
        index, "RuntimeError: mat1 and mat2 shapes cannot be multiplied (8x4, 3x2)"
    )
    assert answer.results == ()


@pytest.mark.parametrize(
    "lines",
    [
        ["==> WARNING: A newer version of conda exists. <==", "Please update conda by running"],
        ["device name: NVIDIA A100-SXM4-40GB", "device capability: (8, 0)", "frnn not found"],
        ["[INFO] No NaN/Inf detected in the loss.", "val: 6 images, 0 corrupt", "freeze params 51"],
        ["NCCL INFO Could not enable P2P between dev 1(=81000) and dev 0(=41000)", *["ok"] * 60],
    ],
)
def test_healthy_output_gets_no_card_for_its_words(diagnose, lines):
    assert offered(diagnose(*lines)) == []


def test_a_symptom_that_names_a_rare_cause_is_not_buried_by_a_common_one(index):
    symptom = "building the extension stops partway because the compiler just gets killed"
    assert answer_text(index, symptom).results[0].id == "build-compiler-out-of-memory"


def test_a_hang_in_a_program_that_no_card_names_offers_the_triage(index):
    assert "hang-triage" in offered(answer_text(index, "Zorbl gets stuck on my eight A100s"))


def test_a_wording_in_a_persons_own_words_needs_a_word_of_the_field(index):
    assert answer_text(index, "my car is stuck in the mud").results == ()
