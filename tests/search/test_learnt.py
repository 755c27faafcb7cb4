import runpy
from pathlib import Path

from kbtool.search.learnt import learnt_scores, read_weights
from kbtool.search.rank import rank

LEARN = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "learn.py"))


def stored_weights(text):
    return {(id_, term): weight for id_, term, weight in read_weights(text)}


def test_the_weights_are_those_of_the_labelled_texts():
    stored = stored_weights(LEARN["LEARNT"].read_text("utf-8"))
    fitted = LEARN["fit"](LEARN["all_texts"]())
    # Another machine's arithmetic, or one card's new example, may round a few the other way.
    least = LEARN["LEAST_WEIGHT"]
    gaps = (abs(stored.get(key, 0) - fitted.get(key, 0)) for key in {*stored, *fitted})
    assert sum(gap > least for gap in gaps) < len(fitted) / 1000, "run `python benchmarks/learn.py`"


def test_every_written_example_names_entries_that_exist(index):
    labels = {label for each in LEARN["written_examples"]() for label in each.labels}
    assert labels and labels <= set(index.ids)


def test_a_fit_ties_a_word_to_the_card_of_its_reports_and_survives_the_file():
    reports = [LEARN["Labelled"]("zorbl died", ["slurm-out-of-memory"])] * 4
    reports += [LEARN["Labelled"]("quux died", ["cuda-out-of-memory"])] * 4
    weights = LEARN["fit"](reports)
    assert weights["slurm-out-of-memory", "zorbl"] > 0 > weights["cuda-out-of-memory", "zorbl"]
    assert stored_weights(LEARN["as_text"](weights)) == weights


def test_unknown_words_teach_nothing(index):
    assert learnt_scores(index, ["zorblquux"]) == {}


def test_reports_of_trouble_do_not_rank_a_how_to_question(index):
    assert any(each.learnt for each in rank(index, "my zorbl training hangs on GPUs", "generic"))
    assert not any(each.learnt for each in rank(index, "how do I train on GPUs", "generic"))
