import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up import KINDS, conditions, made_up, observed, with_odd_rows

import shrinkwise as sw
from shrinkwise.api.saving import VERSION
from shrinkwise.empirical.named.spikes import Spiked

FIXTURES = Path(__file__).with_name("priors")
FAMILIES = list(sw.families._BY_NAME)


def reloaded(fit, tmp_path):
    fit.save(tmp_path / "prior.json")
    return sw.load(tmp_path / "prior.json")


def assert_same(fit, loaded, new, **given):
    assert loaded.apply(new, **given).table().equals(fit.apply(new, **given).table())
    assert repr(loaded.prior) == repr(fit.prior)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_prior_gives_the_same_table(kind, family, tmp_path):
    if isinstance(family := sw.families.resolve(family), Spiked):
        family = replace(family, null={"ratings": 2.5, "estimates": 0}.get(kind, 0.1))
    fit = sw.shrink(observed(kind, made_up(kind, 100)), family)
    assert_same(fit, reloaded(fit, tmp_path), observed(kind, with_odd_rows(kind, made_up(kind, 10, seed=1))))


@pytest.mark.parametrize(("kind", "family"), [("ratings", "auto"), ("proportions", "conjugate"), ("counts", "npmle")])
def test_groups_trends_and_covariates_are_kept(kind, family, tmp_path):
    frame, new = made_up(kind, 300), with_odd_rows(kind, made_up(kind, 20, seed=1))
    fit = sw.shrink(observed(kind, frame), family, size_trend=True, **conditions(frame, True, True))
    assert fit.prior.own
    loaded = reloaded(fit, tmp_path)
    assert_same(fit, loaded, observed(kind, new), **conditions(new, True, True))
    assert loaded.notes == list(fit.findings)
    assert "Fit of 0 rows" in repr(loaded)


@pytest.mark.parametrize("labels", [[1, 2, 2**60 + 1], [0.5, 1.0, np.inf], [True, False, None], ["é\ud800", "", "1"]])
def test_labels_keep_their_types(labels, tmp_path):
    fit = sw.shrink(observed("counts", made_up("counts", 60)), "conjugate", by=labels * 20)
    assert repr(list(reloaded(fit, tmp_path).prior.own)) == repr(list(fit.prior.own))


def test_the_scale_and_the_settings_are_kept(tmp_path):
    logs = made_up("estimates", 50)
    value, se = logs["value"].to_numpy(), logs["se"].to_numpy()
    for rows in (
        sw.Estimates.from_limits(np.exp(value), np.exp(value - 2 * se), np.exp(value + 2 * se)),
        sw.Estimates(value, se, df=4),
        sw.Counts(np.ceil(np.abs(value) * 3), 2000, per=1000, within=(1, None)),
        sw.Ratings(np.clip(value, -3, 3), 5, bounds=(-3, 3), vote_sd=0.7, prior_votes=12),
    ):
        fit = sw.shrink(rows, "conjugate")
        assert reloaded(fit, tmp_path).apply(rows).table().equals(fit.table())


def test_the_file_holds_none_of_the_rows(tmp_path):
    rng = np.random.default_rng(0)
    ratings = sw.Ratings.from_votes([f"item {k}" for k in rng.integers(2000, size=9000)], rng.uniform(1, 5, 9000))
    sw.shrink(ratings, "conjugate").save(path := tmp_path / "prior.json")
    text = path.read_text()
    assert len(text) < 2500
    assert "item " not in text
    assert not any(repr(mean) in text for mean in ratings.mean.tolist())


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_file_of_each_version_gives_the_answer_worked_from_its_numbers(version):
    """The files hold one prior. In the group 'south' it is one beta, whose logit is moved by age and tier."""
    path, first = FIXTURES / f"version_{version}.json", json.loads((FIXTURES / "version_1.json").read_text())
    model = next(group["model"] for group in first["groups"] if group["label"] == "south")
    slopes, tiers = model["effects"]["slopes"], model["effects"]["factors"][0]
    logit = model["ensemble"]["location"][0] + slopes["coefficients"][0] * (50 - slopes["means"][0])
    mean = 1 / (1 + np.exp(-logit - tiers["effects"][tiers["levels"].index("b")]))
    weight = 1 / (model["ensemble"]["variance"][0] * mean * (1 - mean))
    found = sw.load(path).predict(sw.Proportions(3, 10), by="south", covariates={"age": 50, "tier": "b"}).mean()
    assert found == pytest.approx((mean * weight + 3) / (weight + 10), rel=1e-12)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reformatting_is_no_damage(encoding, tmp_path):
    text = (FIXTURES / "version_1.json").read_text()
    whole = json.loads(text, parse_float=lambda x: int(float(x)) if float(x).is_integer() else float(x))
    (path := tmp_path / "prior.json").write_text(json.dumps(whole, indent=4, sort_keys=True), encoding, newline="\r\n")
    assert repr(sw.load(path)) == repr(sw.load(FIXTURES / "version_1.json"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged: it is not complete JSON"),
        (lambda text: text.replace('"weights": [1.0]', '"weights": [2.0]'), "damaged: .* checksum"),
        (lambda text: text.replace('"pooled"', '"other"'), "damaged"),
        (lambda text: text.replace('"version": 1', '"version": "one"'), "no valid version"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "version 99.*upgrade"),
        (lambda text: "", "not a saved prior"),
        (lambda text: "hits,trials\n1,2\n", "not a saved prior"),
        (lambda text: "[" * 100_000, "not a saved prior"),
        (lambda text: '{"kind": "counts"}', "not a saved prior"),
    ],
)
def test_a_bad_file_gets_a_clear_error(change, message, tmp_path):
    (path := tmp_path / "prior.json").write_text(change((FIXTURES / "version_1.json").read_text()))
    with pytest.raises(sw.InputError, match=message):
        sw.load(path)


def test_a_missing_file_and_the_wrong_kind_of_data(tmp_path):
    with pytest.raises(sw.InputError, match="Cannot read"):
        sw.load(tmp_path / "absent.json")
    with pytest.raises(sw.InputError, match="prior is for proportions, but these rows are counts"):
        sw.load(FIXTURES / "version_1.json").predict(sw.Counts(3, 10))
