import json

import pytest
from scipy import stats

THREE_OF_40 = "proportions --successes 3 --trials 40"


def figures(run, command):
    result = run("update", *command.split(), "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def test_the_screen_gives_the_posterior_the_action_and_the_share_of_the_prior(run):
    command = f"{THREE_OF_40} --prior-mean 5% --prior-weight 100 --too-low 9 --too-high 1"
    text, exact = " ".join(run("update", *command.split()).out.split()), stats.beta(8, 132)
    assert f"Posterior {exact.mean():.3}" in text
    assert "{:.3} to {:.3}".format(*exact.interval(0.95)) in text
    assert f"Action: {exact.ppf(0.9):.3}" in text
    assert "worth 100 trials: 71% of the answer" in text


@pytest.mark.parametrize(
    ("command", "action"),
    [
        (f"{THREE_OF_40} --prior jeffreys", 3.5 / 41),
        (f"{THREE_OF_40} --prior flat --loss zero-one", 3 / 40),
        (
            "counts --events 7 --prior-mean 2 --prior-sd 1 --next 3 --too-low 4 --too-high 1",
            stats.nbinom.ppf(0.8, 11, 0.5),
        ),
        ("estimates --value -3 --se 2 --prior-mean 1 --prior-weight 3 --linex 1", -0.5),
        ("estimates --value 4 --se 1 --df 1 --prior flat --loss absolute", 4),
        ("estimates --value 0 --se 1 --prior-range -5 5 --window 1", 0),
        ("ratings --mean 10 --votes 100 --prior-mean 7 --prior-weight 200", 8),
        ("maxima --largest 60 --n 4 --prior jeffreys", 80),
    ],
)
def test_each_kind_prior_and_loss(run, command, action):
    assert figures(run, command)["action"] == pytest.approx(action, abs=1e-6)
    assert "Action" in run("update", *command.split()).out


def test_a_range_states_the_prior(run):
    prior = figures(run, f"{THREE_OF_40} --prior-range 2% 10% --level 90%")["prior"]
    assert (prior["low"], prior["high"]) == pytest.approx((0.02, 0.1))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (THREE_OF_40, "State the prior"),
        (f"{THREE_OF_40} --prior flat --prior-mean 0.1", "State the prior"),
        (f"{THREE_OF_40} --prior-mean 5 --prior-weight 10", "--prior-mean"),
        (f"{THREE_OF_40} --prior flat --events 3", "--events does not apply"),
        (f"{THREE_OF_40} --prior flat --too-low 3", "--too-high"),
        (f"{THREE_OF_40} --prior flat --loss squared --window 1", "--window does not apply"),
        (f"{THREE_OF_40} --prior flat --level 95", "give 0.95"),
        (f"{THREE_OF_40} --prior flat --next 2.5", "--next"),
        ("proportions --successes 41 --trials 40 --prior flat", "swapped"),
        ("proportions --successes nan --trials 40 --prior flat", "not a number"),
        ("counts --prior flat", "--events"),
        ("maxima --largest 3 --n 1 --prior flat", "improper"),
    ],
)
def test_bad_input_exits_2_with_its_cause(run, command, message):
    result = run("update", *command.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err
