"""Messages that mix prose, a job script and output."""

import textwrap

import pytest
from log_samples import OOM, cause, traceback

import kbtool

SCRIPT = """\
#!/bin/bash
#SBATCH --time=1:00:00
#SBATCH --gres=gpu:1
module load miniforge

#SBATCH --mem=64G
python train.py
"""
KILLED = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch."
DOUBT = (
    "Hello, my job keeps dying and after reading around for a while "
    "I don't think it is CUDA out of memory."
)
TICKET = f"{DOUBT}\n\n{SCRIPT}\nThe log ends:\n{KILLED}\n\nThanks"


@pytest.mark.parametrize(
    "sent",
    [
        TICKET,
        TICKET.replace("\n", "\r\n").replace("'", "\u2019"),
        "\n".join(f"> {line}" for line in TICKET.split("\n")),
        TICKET.replace(SCRIPT, f"{SCRIPT}```").replace("\n\n#!", "\n```bash\n#!"),
    ],
    ids=["plain", "windows", "quoted", "fenced"],
)
def test_the_script_is_joined_with_the_output(sent):
    answer = kbtool.ask(sent, site="generic")
    assert cause(answer) == "slurm-out-of-memory"
    assert (answer.script[0].line, answer.script[0].explains_failure) == (6, True)
    assert not any("think" in e.text for result in answer.results for e in result.evidence)


@pytest.mark.parametrize(
    "prose",
    [
        DOUBT,
        textwrap.fill(DOUBT, 82),
        'Last week I had "CUDA out of memory", which I fixed. Now my job is slow.',
        "It's not CUDA out of memory, since the card is half empty.",
    ],
)
def test_what_a_person_denies_is_no_evidence(prose):
    assert not any(result.evidence for result in kbtool.ask(prose).results)


def test_what_a_person_reports_counts_only_without_output():
    report = "I keep getting CUDA out of memory. Tried to allocate 2.00 GiB, it says."
    assert cause(kbtool.ask(report)) == "cuda-out-of-memory"
    answer = kbtool.ask("\n".join([report, "", *traceback("KeyError: 'label'")]))
    assert (answer.confident, answer.failure.line) == (False, 8)


def test_a_message_with_no_error_is_answered_from_its_script():
    answer = kbtool.ask(
        f"Hi, why does my job get less than I asked for?\n\n{SCRIPT}", site="generic"
    )
    assert (answer.confident, answer.results[0].id) == (False, "slurm-directives-ignored")


def test_a_reply_is_markdown_that_claims_no_more_than_the_answer(cli):
    reply = cli("ask", "--reply", "-", stdin=f"{TICKET}\n{OOM} token=hf_{'Zq9' * 11}").stdout
    assert "## The cause: " in reply and "## The job script" in reply and "Zq9" not in reply
    unsure = cli("ask", "--reply", "my job is stuck in the queue").stdout
    assert "## The cause" not in unsure and "Please send" in unsure


def test_a_note_on_the_script_leads_where_the_question_agrees():
    script = "#!/bin/bash\n#SBATCH --partition=gpu\n#SBATCH --time=9:00:00\npython fit.py\n"
    question = "Hi, my training is very slow and it says that the device is cpu."
    first = kbtool.ask(f"{question}\n\n{script}", site="generic").results[0]
    assert (first.id, first.why) == ("cuda-no-gpu-visible", "a mistake in the job script")


def test_what_a_program_says_there_is_none_of_is_no_denial():
    text = "my script complains there is no process group when I train on one GPU"
    assert kbtool.ask(text).results[0].id == "ddp-process-group-not-initialised"


def test_a_loose_phrase_in_a_persons_account_does_not_outweigh_the_rest():
    text = "the third party folder in my repo is empty and the build cannot find its files"
    assert kbtool.ask(text).results[0].id == "git-submodule-missing"
