import runpy
from pathlib import Path

from kbtool.search.learnt import learnt_scores, read_weights
from kbtool.search.rank import rank

LEARN = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "learn.py"))


def stored_weights(text):
    return {(id_, term): weight for id_, term, weight in read_weights(text)}


def test_the_weights_are_those_of_the_tuned_reports():
    stored = stored_weights(LEARN["LEARNT"].read_text("utf-8"))
    fitted = LEARN["fit"](LEARN["tuned_reports"]())
    # Another machine's arithmetic may round a few the other way.
    differing = {key for key in {*stored, *fitted} if stored.get(key) != fitted.get(key)}
    assert len(differing) < len(fitted) / 1000, "run `python benchmarks/learn.py`"


def test_a_fit_ties_a_word_to_the_card_of_its_reports_and_survives_the_file():
    reports = [{"text": "zorbl died", "cause": "slurm-out-of-memory", "also": []}] * 4
    reports += [{"text": "quux died", "cause": "cuda-out-of-memory", "also": []}] * 4
    weights = LEARN["fit"](reports)
    assert weights["slurm-out-of-memory", "zorbl"] > 0 > weights["cuda-out-of-memory", "zorbl"]
    assert stored_weights(LEARN["as_text"](weights)) == weights


def test_unknown_words_teach_nothing(index):
    assert learnt_scores(index, ["zorblquux"]) == {}


def test_reports_of_trouble_do_not_rank_a_how_to_question(index):
    assert any(each.learnt for each in rank(index, "my zorbl training hangs on GPUs", "generic"))
    assert not any(each.learnt for each in rank(index, "how do I train on GPUs", "generic"))
