"""Efron's 22 students: the schools agree on the correlation, and disagree on the eigenratio.

Marks from Mardia, Kent and Bibby, Multivariate Analysis (1979), as chosen in Efron, "A 250-year argument" (2013).
"""

import matplotlib.pyplot as plt
import numpy as np

import shrinkwise as sw

mechanics = [7, 44, 49, 59, 34, 46, 0, 32, 49, 52, 44, 36, 42, 5, 22, 18, 41, 48, 31, 42, 46, 63]
vectors = [51, 69, 41, 70, 42, 40, 40, 45, 57, 64, 61, 59, 60, 30, 58, 51, 63, 38, 42, 69, 49, 63]
scores = {"mechanics": mechanics, "vectors": vectors}
figure, (top, middle, bottom) = plt.subplots(3, figsize=(9, 11), height_ratios=[5, 3.5, 4], layout="constrained")
figure.get_layout_engine().set(h_pad=0.15)

# The correlation's distribution depends on one parameter alone, so Neyman and Jeffreys both have exact answers.
correlation = sw.compare(scores, "correlation", level=0.9)
print(correlation, end="\n\n")
correlation.plot(top)

# The eigenratio drags four nuisance parameters along. Simulation shows which interval misses evenly.
eigenratio = sw.compare(scores, "eigenratio", level=0.9, simulations=500)
print(eigenratio)
eigenratio.plot(middle)

# BCa is a reweighting of the replicates: here the smaller ones count for more.
bootstrap = sw.bootstrap(scores, "eigenratio", model="normal", level=0.9, n_resamples=40_000)
posterior = sw.MultivariateNormal.fit(scores).posterior("eigenratio")
grid = np.linspace(0.5, 1, 41)
bottom.hist(bootstrap.replicates, grid, density=True, color="0.85", label="replicates")
weighted, _ = np.histogram(bootstrap.replicates, grid, weights=bootstrap.weights, density=True)
bottom.stairs(weighted, grid, color="#0072B2", linewidth=2, label="with BCa weights")
bottom.plot(grid, posterior.pdf(grid[:, None]), color="#D55E00", linestyle="--", label="Jeffreys posterior")
bottom.set(xlabel="eigenratio", ylabel="density")
bottom.legend()
figure.savefig("student_scores.png")
