"""Error tables: every code gets its line, and no table gets in a cause's way."""

import re
import signal

import pytest

from kbtool.corpus.entries import read_card
from kbtool.corpus.load import load_corpus
from kbtool.diagnose.query import answer_text
from kbtool.diagnose.run import run_diagnosis
from kbtool.locations import bundled
from kbtool.search.codes import codes_in
from kbtool.search.results import whole_entry
from kbtool.verify.tables import check_table

# How each family's program prints a message, and how a person asks about a number.
PRINTED = {
    "slurm-error-codes": ("sbatch: error: Batch job submission failed: {}", "slurm {}"),
    "slurm-reason-codes": ("", ""),
    "cuda-error-codes": ("RuntimeError: CUDA error: {}", "CUDA {}"),
    "xid-codes": ("", "{}"),
    "infiniband-completion-codes": ("{} on mlx5_0:1/IB", "InfiniBand completion {}"),
    "signal-and-exit-codes": ("srun: error: gpu001: task 3: {}", "{}"),
    "pbs-exit-codes": ("", "PBS exit {}"),
}
STEPS = "".join(f"step {number} loss 0.5\n" for number in range(30))
OWN_BUG = """\
Traceback (most recent call last):
  File "train.py", line 22, in step
    target = batch["label"]
KeyError: 'label'
"""
TABLE = """\
table:
  forms:
    - pattern: 'widgetd: fault (?P<fault>\\d{1,3})'
      matches: ['widgetd: fault 7']
      near_misses: ['widgetd: fault 9']
  rows:
    - means: No seat is left.
      fault: cluster
      next: Count them
      card: widget-licence
      codes: [{names: [WIDGET_NO_SEAT, fault 7]}, {names: [fault 8]}]
sources:"""


def table_of(id_):
    return read_card(bundled("knowledge") / "remedies" / f"{id_}.md", {}).table


def diagnose(index, text):
    return run_diagnosis(index, index.site("generic"), [], text=text)


@pytest.mark.parametrize("family", PRINTED)
def test_every_code_is_found_by_name_number_and_message(index, family):
    printed, asked = PRINTED[family]
    shown = whole_entry(index, family).snippet
    for row in table_of(family).rows:
        for code in row.codes:
            texts = [printed.format(message) for message in code.messages if printed]
            texts += [asked.format(name) if " " in name else name for name in code.names]
            for text in texts:
                found = next(codes_in(index, text, text, is_typed=True), None)
                assert found and found.family == family and row.means in found.line, text
            assert code.names[0] in shown


def test_the_signals_have_this_systems_numbers():
    codes = [code for row in table_of("signal-and-exit-codes").rows for code in row.codes]
    numbers = {code.names[0]: code.names[1] for code in codes if code.names[0].startswith("SIG")}
    assert numbers == {signal.Signals(n).name: f"signal {n}" for n in range(1, 32)}


@pytest.mark.parametrize(
    ("text", "first", "said"),
    [
        ("what does Xid 32 mean", "xid-codes", "stream of commands"),
        ("xid 79", "cuda-hardware-fault", "PCIe"),
        ("cudaErrorLaunchTimeout", "cuda-error-codes", "watchdog"),
        ("ESLURM_BAD_TASK_COUNT", "slurm-error-codes", "sbatch --test-only"),
        ("my job is pending with reason Licenses", "slurm-reason-codes", "Nobody is at fault"),
        ("exit code 135", "signal-and-exit-codes", "SIGBUS"),
        ("Exit_status = -11", "pbs-exit-codes", "back to the queue"),
    ],
)
def test_ask_gives_a_codes_line(index, text, first, said):
    answer = answer_text(index, text)
    assert (answer.results[0].id, answer.confident) == (first, False)
    assert said in answer.code


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("RuntimeError: CUDA error: too many resources requested for launch", "registers"),
        ("srun: error: gpu001: task 3: Floating point exception (core dumped)", "SIGFPE"),
        ("srun: error: gpu001: task 0: Exited with exit code 127", "not found"),
        ("NVRM: Xid (PCI:0000:3b:00): 109, pid=4021, name=python", "Xid 109"),
        ("Resources used: 2 nodes\nExit_status = -14", "other nodes"),
    ],
)
def test_diagnose_gives_a_codes_line_but_is_not_sure(index, ending, said):
    answer = diagnose(index, STEPS + ending)
    assert said in answer.code and not answer.confident
    assert any(result.id in PRINTED for result in answer.results[:3])


@pytest.mark.parametrize(
    "log",
    [
        STEPS + "Training complete\nJobState=COMPLETED Reason=None ExitCode=0:0\nExit_status = 0",
        "RuntimeError: CUDA error: operation not supported, falling back\n" + STEPS,
        "helper exited with code 127\n" + STEPS,
        STEPS + "installed a handler for SIGUSR1, signal 10",
        STEPS + OWN_BUG + "srun: error: gpu001: task 0: Exited with exit code 134",
        STEPS + "torch.OutOfMemoryError: CUDA out of memory.\nExit_status = 134",
        "srun: error: gpu001: task 0: Exited with exit code 1",
    ],
)
def test_no_code_is_given_where_it_would_mislead(index, log):
    assert diagnose(index, log).code == ""


def test_a_family_never_comes_before_a_card_that_knows_the_message(index):
    text = "NCCL WARN NET/IB : Got completion from peer 192.0.2.7<1> with error 12, opcode 0"
    ids = [result.id for result in answer_text(index, text, limit=20).results]
    assert ids.index("nccl-ib-wrong-hca") < ids.index("infiniband-completion-codes")
    retyped = answer_text(index, "NCCL WARN NET/IB Got completion error 12")
    assert retyped.code and retyped.results[0].id.startswith("nccl-")


def test_a_family_comes_after_a_card_that_shares_many_words_with_a_long_message(index):
    answer = diagnose(
        index,
        "E zorbly/quuxer_client.cc:2141] replica wombat of pelican frobnicator gave up: "
        "XLA in jaxlib could not preallocate device memory for the cuSolver handle on the GPU\n"
        "Fatal Python error: Aborted",
    )
    assert "SIGABRT" in answer.code and not answer.confident
    assert [result.id for result in answer.results].index("signal-and-exit-codes") == 1


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("", "", None),
        ("card: widget-licence", "card: widget-gone", "no entry has the id widget-gone"),
        ("[fault 8]", "[Fault 7]", "is also in the row"),
        ("['widgetd: fault 7']", "['widgetd: fault 6']", "finds no code in its example"),
        ("fault 9", "fault 8", "finds a code in a near miss"),
        ("next: Count them", "next: Count again", "there is no `### Count again`"),
        ("fault: cluster", "fault: gremlins", "is not one of"),
    ],
)
def test_the_validator_checks_a_table(group_card, old, new, fault):
    text = group_card.read_text().replace("Count the seats.", "### Count them")
    group_card.write_text(text.replace("sources:", TABLE.replace(old, new)))
    corpus = load_corpus([group_card.parent])
    faults = [*corpus.faults, *(f for e in corpus.entries.values() for f in check_table(e, corpus))]
    assert [fault in each.message for each in faults] == ([True] if fault else [])


def test_the_manual_counts_each_familys_codes_and_its_examples_work(index):
    manual = (bundled("docs") / "ask.md").read_text()
    rows = re.findall(r"(?m)^\| `([a-z-]+-codes)` \| (\d+) \| (.*) \|$", manual)
    assert {family for family, _, _ in rows} == set(PRINTED)
    for family, count, examples in rows:
        assert sum(len(row.codes) for row in table_of(family).rows) == int(count)
        for example in re.findall("`([^`]+)`", examples):
            answer = answer_text(index, example)
            assert answer.code and family in [result.id for result in answer.results], example


def test_a_family_comes_before_a_card_that_shares_only_the_stock_advice(index):
    text = (
        "RuntimeError: CUDA error: the launch timed out and was terminated\n"
        "CUDA kernel errors might be asynchronously reported at some other API call, so the "
        "stacktrace below might be incorrect."
    )
    assert answer_text(index, text).results[0].id == "cuda-error-codes"
