"""Questions in plain words: what is offered, in what order, and when nothing is."""

from dataclasses import replace

import pytest

from kbtool.corpus.entries import read_card
from kbtool.diagnose.query import answer_text
from kbtool.diagnose.run import run_diagnosis
from kbtool.locations import bundled
from kbtool.render.style import Style
from kbtool.render.terminal import render_ask
from kbtool.search.priors import prior_of, ranking_data


def ids(index, text):
    return [result.id for result in answer_text(index, text).results]


@pytest.mark.parametrize(
    "text",
    [
        "Heat the oven to 180 C. Mix 2 eggs with 200 g of flour and do not stir for 5 minutes.",
        "how long should I boil an egg",
        "my car will not start and makes a clicking noise",
        "what time does the next bus to York leave",
        "TypeError: Cannot read properties of undefined (reading 'map')",
        "Uncaught ReferenceError: foo is not defined\n    at main.js:3:1",
        "java.lang.NullPointerException at com.example.Main.main(Main.java:14)",
        "ZeroDivisionError",
        "ZeroDivisionError: division by zero",
        "IndexError: list index out of range",
        "KeyError: 'label'",
        "error",
        "it does not work",
        "not 1 a",
        "42",
    ],
)
def test_nothing_is_offered_for_what_is_not_about_a_job(index, text):
    assert ids(index, text) == []


def test_a_path_beside_a_short_message_does_not_hide_its_card(index):
    frame = 'File "/alpaca/lib/site-packages/torch/_inductor/x.py", line 9, in y'
    assert "build-tools-missing" in ids(index, f"{frame}\nFailed to find C compiler")


def test_a_cluster_programs_name_shows_that_an_unknown_message_is_about_a_job(index):
    text = "slurmstepd: error: pyxis: seccomp filter failed: Function not implemented"
    assert ids(index, text)[:1] == ["pyxis-start-failed"]


def test_nothing_relevant_is_exit_1(cli):
    done = cli("ask", "ZeroDivisionError")
    assert (done.returncode, done.stdout[:16]) == (1, "Nothing relevant")


@pytest.mark.parametrize(
    ("text", "usual"),
    [
        ("job stuck in queue", "slurm-pending-priority"),
        ("my job is hanging right now", "hang-triage"),
        ("out of GPU memory as soon as it starts", "cuda-out-of-memory"),
    ],
)
def test_the_usual_cause_comes_first(index, text, usual):
    assert ids(index, text)[0] == usual


def test_naming_a_program_brings_its_card_forward(index):
    assert ids(index, "jax is out of GPU memory as soon as it starts")[0].startswith("jax-")


@pytest.mark.parametrize(
    ("text", "heading"),
    [
        ("when will my job start", "When will my job start?"),
        ("is my running job using the GPU", "Is my running job using the GPU?"),
    ],
)
def test_a_question_gets_its_section(index, text, heading):
    assert heading in answer_text(index, text).results[0].snippet


def test_close_causes_are_shown_briefly_with_their_checks(index):
    answer = answer_text(index, "training on two nodes hangs at the start")
    shown = render_ask(answer, Style())
    assert len(answer.candidates) > 1 and not answer.confident
    cards = [r for r in answer.results if r.id in answer.candidates and r.kind == "remedy"]
    assert shown.count("Confirm:") == len(cards) > 1
    assert "Fix:" not in shown and "kbtool diagnose --job" in shown


def test_the_ranking_data_names_entries_that_exist(index):
    data = ranking_data()
    unused = [s for s in data["programs"] if not any(i.startswith(f"{s}-") for i in index.ids)]
    assert unused == []


def test_only_a_bundled_card_is_lowered_for_having_no_reports(tmp_path):
    usual = read_card(bundled("knowledge") / "remedies" / "slurm-out-of-memory.md", {})
    unreported = replace(usual, id="widget-licence")
    own = replace(unreported, path=tmp_path / "widget-licence.md")
    assert prior_of(unreported)[0] < prior_of(own)[0] == 1 < prior_of(usual)[0]


def test_a_short_healthy_log_gets_no_card_for_its_words(index):
    log = """\
Loading the dataset of garden birds from the cache
Vocabulary: robin wren blackbird starling sparrow finch thrush magpie jackdaw swift
Model: transformer with 12 layers, mixed precision fp16, optimizer AdamW, cosine schedule
Augmentations: flip crop rotate jitter blur mosaic cutout solarize posterize
Saving the model checkpoint on the GPU node every evening
"""
    assert run_diagnosis(index, index.site("generic"), [], text=log).results == ()


def test_an_interrupted_run_gets_only_its_own_card(index):
    log = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    step()\n'
    answer = run_diagnosis(index, index.site("generic"), [], text=f"{log}KeyboardInterrupt\n")
    assert answer.failure.text == "KeyboardInterrupt"
    assert [(each.id, each.status) for each in answer.results] == [
        ("process-interrupted", "related")
    ]


def test_a_missing_script_is_not_blamed_on_an_earlier_set_up_step(index):
    log = (
        "CondaError: Run 'conda init' before 'conda activate'\n"
        "python: can't open file 'runs/score.py': [Errno 2] No such file or directory\n"
    )
    answer = run_diagnosis(index, index.site("generic"), [], text=log)
    assert "can't open file" in answer.failure.text and not answer.confident
