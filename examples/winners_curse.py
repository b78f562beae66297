"""Efron's histogram of z-values, and the Tweedie curve that corrects the winners for their luck.

Usage: python winners_curse.py [FILE [COLUMN]]. The column is "z" by default. With no file, the z-values of 6,000
genes are simulated, saved and read back.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import shrinkwise as sw


def simulated_file():
    rng, path = np.random.default_rng(2), Path("simulated_z.csv")
    effects = np.where(rng.random(6000) < 0.1, rng.normal(0, 1.7, 6000), 0)
    np.savetxt(path, effects + rng.normal(size=6000), header="z", comments="", fmt="%.5f")
    return path


path = Path(sys.argv[1]) if len(sys.argv) > 1 else simulated_file()
z = sw.read_table(path).numbers(sys.argv[2] if len(sys.argv) > 2 else "z").to_numpy()
z = z[np.isfinite(z)]

rates = sw.local_fdr(z)
winner = np.abs(z).argmax()
estimates, variances = sw.tweedie(z, variance=True)
print(rates)
print(f"The winner has z = {z[winner]:.2f}.")
print(f"Tweedie's estimate of its effect is {estimates[winner]:.2f}, with an sd of {variances[winner] ** 0.5:.2f}.")

grid = np.linspace(z.min(), z.max(), 400)
curve, variance = sw.tweedie(z, at=grid, variance=True)
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")

counts, edges, _ = left.hist(z, bins=90, color="#DDDDDD", label=f"{len(z):,} z-values")
scale, found = len(z) * (edges[1] - edges[0]), z[rates.fdr < 0.2]
left.plot(grid, scale * rates.density(grid), color="#0072B2", label="fitted density")
left.plot(grid, scale * rates.null_density(grid), "--", color="#333333", label=f"null, share {rates.null_share:.2f}")
left.plot(found, np.full(len(found), -0.03 * counts.max()), "|", color="#D55E00", label="local fdr under 0.2")
left.set(title=path.name, xlabel="z", ylabel="rows")
left.legend(frameon=False)

right.plot(grid, grid, ":", color="#8C8C8C", label="z itself")
right.fill_between(grid, curve - variance**0.5, curve + variance**0.5, color="#C2DDED", label="one posterior sd")
right.plot(grid, curve, color="#0072B2", label="Tweedie's estimate")
right.plot(z[winner], estimates[winner], "o", color="#D55E00", label=f"the winner: {estimates[winner]:.2f}")
right.set(title="The expected effect, given z", xlabel="z", ylabel="effect")
right.legend(frameon=False)

figure.savefig("winners_curse.png", dpi=120)
print("Saved winners_curse.png.")
plt.show()
