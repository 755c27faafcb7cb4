"""Where a job failed, with or without a card. Line 1 of every log is the fixture's padding."""

import pytest
from log_samples import (
    BANNER,
    EXITED,
    LIBRARY,
    MAIN,
    OOM,
    PACKAGES,
    STEP,
    TIME_LIMIT,
    cause,
    statuses,
    steps,
    timeout,
    traceback,
)

import kbtool
from kbtool.diagnose import blame
from kbtool.render.style import Style
from kbtool.render.terminal import render_diagnosis

KEY_ERROR = traceback("KeyError: 'label'")
LOADER = (f"{PACKAGES}/torch/utils/data/_utils/worker.py", 351, "_worker_loop", "fetch(index)")
DATASET = ("/users/ab/data.py", 31, "__getitem__", "return row[key]")
CAUSED = ["", "The above exception was the direct cause of the following exception:", ""]
DURING = ["", "During handling of the above exception, another exception occurred:", ""]


def place(answer):
    frame = answer.failure.frame
    return frame and f"{frame.path.rpartition('/')[2]}:{frame.line}"


def test_the_first_screen_says_where(diagnose):
    crash = traceback("KeyError: 'label'", prefix="[rank3]: ")
    host = "gpu012:41:42 [0] NCCL INFO comm 0x1 rank 3 nranks 6 cudaDev 0 - Init COMPLETE"
    answer = diagnose(host, *crash, *map(timeout, (0, 1, 2, 4, 5)))
    screen = render_diagnosis(answer, Style()).replace(answer.failure.file, "job.out")
    assert screen.startswith("""\
Rank 3 on gpu012 failed first, in your code:
  job.out:8  KeyError: 'label'
  /users/ab/train.py:22, in step:  target = batch["label"]

This is probably a mistake in the program itself, or in what it was given.
The other 5 ranks then waited for it in vain; ignore those errors.
Only one rank failed, so look at what differs for it, such as the share of the data.
""")
    assert (answer.confident, answer.suspects) == (False, (3,))
    assert [result.status for result in answer.results] == ["follow-on"]


def test_ranks_that_fail_alike_are_no_suspects(diagnose):
    crashes = [traceback("KeyError: 'label'", prefix=f"[rank{rank}]: ") for rank in range(4)]
    answer = diagnose(*(line for lines in zip(*crashes, strict=True) for line in lines))
    assert (answer.failure.ranks, answer.suspects, place(answer)) == (
        (0, 1, 2, 3),
        (),
        "train.py:22",
    )
    assert "All 4 ranks failed alike" in answer.notes[1]


def test_interleaved_tracebacks_keep_their_own_frames(diagnose):
    first = traceback("KeyError: 'label'", prefix="1: ")
    second = traceback("IndexError: out of range", MAIN, DATASET, prefix="2: ")
    answer = diagnose(*(line for pair in zip(first, second, strict=True) for line in pair))
    assert (answer.failure.rank, place(answer)) == (1, "train.py:22")
    assert answer.failure.frame.source == 'target = batch["label"]'


@pytest.mark.parametrize(
    ("lines", "text", "frame"),
    [
        (
            traceback("RuntimeError: mat1 and mat2 shapes cannot be multiplied", STEP, LIBRARY),
            "RuntimeError: mat1",
            "train.py:22",
        ),
        (
            [
                *traceback(
                    "KeyError: Caught KeyError in DataLoader worker process 0.", MAIN, LIBRARY
                ),
                "Original Traceback (most recent call last):",
                *traceback("KeyError: 'age'", LOADER, DATASET)[1:],
            ],
            "KeyError: 'age'\nKeyError: Caught",
            "data.py:31",
        ),
        (
            [*traceback("KeyError: 'age'", DATASET), *CAUSED, *traceback("ValueError: bad row")],
            "KeyError: 'age'\nValueError: bad row",
            "data.py:31",
        ),
        (
            [*traceback("KeyError: 'age'", DATASET), *DURING, *traceback("ValueError: bad row")],
            "ValueError: bad row\nKeyError: 'age'",
            "train.py:22",
        ),
        (
            [*traceback("KeyError: 'age'", LIBRARY), *CAUSED, *traceback("KeyError: 'year'")],
            "KeyError: 'year'",
            "train.py:22",
        ),
        (
            ['  File "/users/ab/train.py", line 3', "    x = (1,", "        ^", "SyntaxError: '('"],
            "SyntaxError: '('",
            "train.py:3",
        ),
        (traceback("AssertionError"), "AssertionError", "train.py:22"),
        (traceback("pipeline.StageAborted: no rows"), "pipeline.StageAborted: no", "train.py:22"),
        (traceback("_queue.Empty"), "_queue.Empty", "train.py:22"),
        (traceback("NameErrorNameError: : name 'n'"), "NameError: name 'n'", "train.py:22"),
        (
            traceback("ValueError: bad fields:\n\tlr is negative\n\tepochs is missing"),
            "ValueError: bad fields:\nlr is negative\nepochs is missing",
            "train.py:22",
        ),
        (
            ["usage: fit [-h]", "fit: error: unrecognized arguments: --lr 3"],
            "fit: error: unrecognized",
            None,
        ),
        (["run.sh: line 12: DATA: unbound variable"], "run.sh: line 12: DATA", "run.sh:12"),
        (
            ["terminate called after throwing an instance of 'std::out_of_range'", "  what():  at"],
            "what(): at\nterminate called",
            None,
        ),
        (
            ["sim: grid.cpp:88: void Grid::fill(int): Assertion `n > 0' failed."],
            "sim: grid.cpp:88",
            "grid.cpp:88",
        ),
        (
            ["At line 14 of file flow.f90", "Fortran runtime error: Index '11' of dimension 1"],
            "Fortran runtime error",
            "flow.f90:14",
        ),
    ],
)
def test_a_bug_is_placed_and_gets_no_sure_card(diagnose, lines, text, frame):
    answer = diagnose(*steps(3), *lines, EXITED, TIME_LIMIT)
    assert answer.failure.text.startswith(text)
    assert (place(answer), answer.confident) == (frame, False)


def test_a_cards_failure_is_placed_too(diagnose):
    answer = diagnose(*traceback(OOM, MAIN, STEP, LIBRARY))
    assert (cause(answer), place(answer)) == ("cuda-out-of-memory", "train.py:22")
    assert not answer.failure.is_own_code


def test_a_banner_alone_says_where_to_look(diagnose):
    root = ["Root Cause (first observed failure):", "[0]:", "  time      : 2026-03-02_10:00:00"]
    root += ["  host      : gpu002", "  rank      : 2 (local_rank: 0)", "  exitcode  : 1 (pid: 34)"]
    answer = diagnose(BANNER, *root)
    assert (answer.confident, answer.results[0].id) == (False, "torchrun-child-failed")
    assert "error file" in answer.notes[0] and "rank 2, on gpu002" in answer.notes[1]


def test_a_signal_from_the_launcher_is_no_cause_after_a_crash(diagnose):
    killed = "E0302 10:00:00.1 7 api.py:869] failed (exitcode: -9) local_rank: 1 (pid: 8)"
    assert cause(diagnose(killed, BANNER)) == "slurm-out-of-memory"
    assert cause(diagnose(*traceback("RuntimeError: the mesh is folded"), killed, BANNER)) is None


def test_a_time_limit_is_not_the_cause_of_an_error_before_it(diagnose):
    assert statuses(diagnose(*KEY_ERROR, TIME_LIMIT))["slurm-time-limit-reached"] == "follow-on"
    assert cause(diagnose(timeout(0), TIME_LIMIT)) == "ddp-collective-timeout"
    assert cause(diagnose(EXITED, TIME_LIMIT)) is None
    assert cause(diagnose(TIME_LIMIT, *KEY_ERROR)) == "slurm-time-limit-reached"


@pytest.mark.parametrize(
    "lines",
    [
        [*traceback("OSError: image file is truncated", DATASET), *steps(25), "Training finished"],
        [*traceback("OSError: image file is truncated", DATASET), *steps(250)],
        [
            *steps(3),
            "Exception ignored in: <function __del__>",
            *traceback("TypeError: no", LIBRARY),
        ],
        ["fatal: not a git repository", *steps(3)],
        ["epoch 1 error: 0.25", "failed: 0", "Done"],
    ],
)
def test_a_healthy_log_has_no_failure_and_no_reading(diagnose, lines):
    answer = diagnose(*lines)
    assert (answer.failure, answer.confident) == (None, False)
    assert not [result for result in answer.results if result.status == "related"]


def test_line_numbers_are_an_editors(diagnose):
    assert diagnose("a\rb\rc", "d\r", "", "x\r" + OOM).failure.line == 5


def test_figures_come_from_the_quoted_line(diagnose):
    def report(unused):
        return f"{OOM} total capacity of 44.4 GiB; {unused} is reserved by PyTorch but unallocated."

    assert cause(diagnose(report("40 MiB"), report("9.5 GiB"))) == "cuda-out-of-memory"
    assert cause(diagnose(report("9.5 GiB"), report("40 MiB"))) == "cuda-memory-fragmentation"


@pytest.mark.parametrize(
    "between",
    [
        [EXITED, "Loading the training data"],
        [BANNER, "W0302 run.py:793] Setting OMP_NUM_THREADS environment variable for each process"],
        [TIME_LIMIT, *steps(5)],
    ],
)
def test_the_last_of_several_runs_is_diagnosed(between):

    answer = kbtool.ask("\n".join(["Loading the training data", *KEY_ERROR, *between, OOM]))
    assert cause(answer) == "cuda-out-of-memory"
    assert "An earlier run ended at line 7: KeyError: 'label'" in answer.notes


def test_work_after_the_signal_to_stop_is_no_new_run(diagnose):
    assert cause(diagnose(TIME_LIMIT, *steps(300))) == "slurm-time-limit-reached"
    assert diagnose(TIME_LIMIT, *steps(300), "Training finished").failure is None


REASONS = {
    "own-mistake": [*KEY_ERROR, "later", OOM],
    "known-cause": [OOM, *KEY_ERROR],
    "first-crash": [*traceback("RuntimeError: the mesh is folded"), timeout(0)],
    "error-before-the-end": ["ERROR: widget jammed", EXITED],
    "error-in-a-summary": [
        "Process `align (a)` terminated with an error exit status (255)",
        "Command error:",
        "  ERROR  : Image path /images/tools.img doesn't exist: No such file or directory",
    ],
    "first-sign-of-the-end": [timeout(0), EXITED],
    "doubtful-cause": ["job.sh: Segmentation fault"],
    "last-error": [*steps(2), "FATAL: widget jammed"],
}


@pytest.mark.parametrize("reason", REASONS)
def test_each_rule_of_blame_names_itself(diagnose, reason):
    assert diagnose(*REASONS[reason]).failure.reason == reason


def test_every_rule_that_finds_a_failure_has_a_log_above():
    assert {rule.__name__.replace("_", "-") for rule in blame.RULES} == {*REASONS, "known-warning"}


def test_a_groups_own_card_can_name_a_suspect(group_card, monkeypatch):
    text = group_card.read_text().replace(r"seat \d+'", r"seat (?P<suspect>\d+)'")
    group_card.write_text(text)
    monkeypatch.setenv("KBTOOL_PATH", str(group_card.parent))
    answer = kbtool.ask("widgetd refused seat 4")
    assert (cause(answer), answer.suspects) == ("widget-licence", (4,))


def test_an_ending_outranks_the_banner_that_reports_it(diagnose):
    ended = "Process `ALIGN (1)` terminated with an error exit status (140)"
    assert cause(diagnose(ended)) == "slurm-time-limit-reached"


def test_an_unusual_exception_is_found_in_a_storm_of_tracebacks(diagnose):
    storm = [*traceback("OSError: bad sample", DATASET, prefix="[rank1]: "), *steps(1)] * 2000
    fatal = traceback("pipeline.StageAborted: no rows", prefix="[rank0]: ")
    answer = diagnose(*storm, *fatal, *storm[:70], timeout(1))
    assert answer.failure.text == "pipeline.StageAborted: no rows"


CELL = [
    "KeyError                                  Traceback (most recent call last)",
    "File /users/ab/train.py:22, in step(batch)",
    '---> 22 target = batch["label"]',
    "",
    "KeyError: 'label'",
]


def test_ipythons_header_is_not_taken_for_a_prefix(diagnose):
    failure = diagnose(*CELL).failure
    assert (failure.text, failure.frame.line) == ("KeyError: 'label'", 22)


def test_a_notebook_runner_passes_on_its_cells_error(diagnose):
    message = "nbclient.exceptions.CellExecutionError: An error occurred while executing a cell:"
    failure = diagnose(*traceback(message, LIBRARY), "", "train()", "", *CELL).failure
    assert failure.text.startswith("KeyError: 'label'")


@pytest.mark.parametrize(
    ("error", "ending"),
    [
        (
            "[gpu01:542] *** An error occurred in MPI_Waitall",
            "slurmstepd: error: *** STEP 7.0 ON gpu01 CANCELLED AT 2026-03-02T10:00:00 ***",
        ),
        (
            "CUDA error (launch_template.h:188): invalid argument",
            "RuntimeError: Engine core initialization failed. See root cause above.",
        ),
        ("Unit 9 Error on OPEN: prod.rst", "MPI_ABORT was invoked on rank 0 in communicator W"),
        ('Exception in thread "main" java.lang.NullPointerException', EXITED),
    ],
)
def test_an_error_just_above_a_summary_is_the_failure(diagnose, error, ending):
    answer = diagnose(*steps(2), error, ending)
    assert answer.failure.text in error
    assert not answer.confident


def test_a_step_that_srun_ended_after_one_task_left_is_not_blamed_on_slurm(diagnose):
    cancelled = "slurmstepd: error: *** STEP 7.0 ON gpu01 CANCELLED AT 2026-03-02T10:00:00 ***"
    assert cause(diagnose("srun: First task exited 60s ago", cancelled)) is None


def test_a_failed_test_in_dash_does_not_hide_a_later_cause(diagnose):
    answer = diagnose("run.sh: 74: [: gpu: unexpected operator", *traceback(OOM))
    assert cause(answer) == "cuda-out-of-memory"


def test_a_job_that_did_not_complete_successfully_has_not_finished(diagnose):
    lines = ["Exiting because a job execution failed. Look above for error message"]
    lines += ["WorkflowError:", "At least one job did not complete successfully."]
    assert diagnose(*lines).results[0].id == "workflow-step-failed"


def test_a_capital_outside_ascii_is_found_in_a_long_log(diagnose):
    line, killed = "\u0441\u0442\u0440\u043e\u043a\u0430", "\u0423\u0431\u0438\u0442\u043e"
    assert cause(diagnose(f"job.sh: {line} 9: 2192 {killed} python a.py")) == "slurm-out-of-memory"
