"""Leading with the card that answers most messages worded alike."""

import pytest
from log_samples import MAIN, traceback

import kbtool
from kbtool.diagnose.query import answer_text

EXPIRED = "zorbl error: the license ran out"
CARD = """\
---
id: lab-solver-key
title: The lab's solver needs this year's key file
version: 1
signatures:
  - pattern: 'zorbl error'
    strength: possible
    matches: ['zorbl error: no key']
    near_misses: ['zorbl started']
symptoms: [the solver wants a key]
sources: [https://example.org/solver]
---
The key is renewed each year.

## Confirm

Read its date.

## Fix

Copy the new one.

## Avoid

Do not edit it.
"""


def test_a_message_that_shares_few_words_with_its_card_still_finds_it(index):
    answer = answer_text(index, EXPIRED)
    assert (answer.confident, answer.results[0].id) == (False, "licence-checkout-failed")


def test_it_displaces_a_signature_with_several_causes(index):
    answer = answer_text(
        index, "ERROR: died with ret 35072 No such file or directory at Pipeliner.pm"
    )
    assert [each.id for each in answer.results[:2]] == [
        "slurm-out-of-memory",
        "storage-path-missing",
    ]
    assert not answer.confident


def test_it_never_displaces_a_groups_own_card(tmp_path, monkeypatch):
    (tmp_path / "lab-solver-key.md").write_text(CARD)
    monkeypatch.setenv("KBTOOL_PATH", str(tmp_path))
    assert kbtool.ask(EXPIRED).results[0].id == "lab-solver-key"


@pytest.mark.parametrize("name", ["ValueError", "AssertionError"])
def test_it_offers_nothing_for_the_programs_own_mistake(diagnose, name):
    answer = diagnose(*traceback(f"{name}: the license ran out", MAIN))
    assert answer.failure.is_own_code
    assert answer.results == ()


def test_a_banners_card_does_not_displace_the_error_above_it(index):
    text = (
        "ERROR: the number of ranks must divide the grid\n"
        "MPI_ABORT was invoked on rank 11 in communicator MPI_COMM_WORLD\nwith errorcode 16."
    )
    assert answer_text(index, text).results[0].id == "mpi-decomposition-mismatch"


def test_the_signals_that_follow_a_failed_task_are_not_its_cause(diagnose):
    answer = diagnose(
        "srun: error: node1: task 5: Exited with exit code 1",
        "srun: error: node1: tasks 3,7: Killed",
    )
    assert (answer.results[0].id, "SIGKILL" in answer.code) == ("launcher-workers-killed", False)


def test_it_never_displaces_the_card_that_names_a_failed_commands_cause(diagnose):
    answer = diagnose(
        "job.sh: line 51: conda: command not found", "End job.sh at 17:47:14 with error code 127"
    )
    assert answer.results[0].id == "conda-command-not-found"
