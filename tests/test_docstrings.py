"""Every public function says what it takes and returns, with an example that runs."""

import doctest
import inspect
import re

import pytest

import recunc_core as recunc

FUNCTIONS = [getattr(recunc, name) for name in recunc.__all__]
FUNCTIONS += [each for name, each in vars(recunc.Result).items() if not name.startswith("_")]
FUNCTIONS += [recunc.Scorer.recommend, recunc.Scorer.chances, recunc.Scorer.save]
FUNCTIONS += [recunc.Scorer.load.__func__]
FUNCTIONS = [each for each in FUNCTIONS if inspect.isfunction(each)]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_it_names_its_parameters_and_has_an_example(function):
    text = inspect.getdoc(function)
    described = set(re.findall(r"\w+", text.partition(">>>")[0]))
    parameters = set(inspect.signature(function).parameters)
    assert parameters - described <= {
        "self",
        "cls",
        "ap",
    }  # the class describes `ap`
    assert ">>>" in text


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.slow
def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = recunc.run("sample")
    names = {"recunc": recunc, "result": result, "live": result.scorer()}
    runner = doctest.DocTestRunner()
    for each in (recunc.Result, *FUNCTIONS):
        runner.run(doctest.DocTestParser().get_doctest(each.__doc__, names, each.__name__, None, 0))
    assert runner.failures == 0
    assert runner.tries > len(FUNCTIONS) / 2
