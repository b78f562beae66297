"""A sonogram shows twin boys. Are they identical? From Efron, "A 250-year argument", Bull. AMS 50 (2013)."""

import numpy as np

import shrinkwise as sw

# Identical twins are always of one sex; fraternal twins, half the time.
SAME_SEX = {"identical": 1, "fraternal": 0.5}
sonogram = sw.Likelihood(lambda twins: np.log(SAME_SEX[twins]), support=list(SAME_SEX))
post = sw.update(sonogram, {"identical": 1 / 3, "fraternal": 2 / 3})
print("The doctor says that a third of twins are identical.")
print(f"  prior odds {post.prior_odds('identical', 'fraternal'):g}", end=", ")
print(f"Bayes factor {post.bayes_factor('identical', 'fraternal'):g}", end=", ")
print(f"chance of identical twins {post.probabilities['identical']:.1%}")


def identical(share):
    """The chance of identical twins given one sex, if this share of all twins is identical."""
    return 2 * share / (1 + share)


print("\nWithout the doctor, that share is unknown.")
print(f"  {'prior':<10}{'averaged over the prior':>25}{'after the sonogram updates it':>32}")
for name in ("flat", "jeffreys"):
    before = sw.update(sw.Proportions(0, 0), name)
    after = sw.update(sw.Likelihood(lambda share: np.log((1 + share) / 2), support=(0, 1)), before)
    print(f"  {name:<10}{before.expect(identical)[0]:>25.1%}{after.expect(identical)[0]:>32.1%}")
print("The paper gives the first column. The second is Bayes' rule in full: one sex is itself evidence on the share.")
