"""As data accumulate, Bayes estimates under very different priors approach the MLE. The data are simulated."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import shrinkwise as sw

TRUTH = 0.3
PRIORS = {
    "Jeffreys": "jeffreys",
    "centred on 5%, worth 100 trials": sw.priors.Beta.from_weight(0.05, 100),
    "logit-normal near 80%": stats.johnsonsb(-2.8, 2),
}

trials = np.unique(np.geomspace(1, 100_000, 120).astype(int))
successes = (np.random.default_rng(1).random(trials[-1]) < TRUTH).cumsum()[trials - 1]
mle = successes / trials

_, (estimates, gaps) = plt.subplots(1, 2, figsize=(10, 4), sharex=True, layout="constrained")
estimates.semilogx(trials, mle, color="black", label="MLE")
print(f"Distance from the MLE, in its standard errors, after {trials[-1]:,} trials:")
for (name, prior), dash in zip(PRIORS.items(), ("--", "-.", ":"), strict=True):
    mean = sw.update(sw.Proportions(successes, trials), prior).mean()
    gap = np.abs(mean - mle) / np.sqrt(TRUTH * (1 - TRUTH) / trials)
    estimates.semilogx(trials, mean, dash, label=name)
    gaps.loglog(trials, gap, dash)
    print(f"  {name}: {gap[-1]:.3f}")
estimates.set(xlabel="trials", ylabel="estimate", title=f"Posterior means; the truth is {TRUTH}")
estimates.legend(frameon=False)
gaps.set(xlabel="trials", ylabel="standard errors", title="Distance from the MLE")
plt.show()
