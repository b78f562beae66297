"""Galton's picture: a bivariate normal fit to 928 heights, and regression to the mean.

The counts are Galton's (1886) table of parents' and adult children's heights, in inches.
"""

import matplotlib.pyplot as plt
import numpy as np

import shrinkwise as sw

PARENTS = [64.0, 64.5, 65.5, 66.5, 67.5, 68.5, 69.5, 70.5, 71.5, 72.5, 73.0]
CHILDREN = [61.7, 62.2, 63.2, 64.2, 65.2, 66.2, 67.2, 68.2, 69.2, 70.2, 71.2, 72.2, 73.2, 73.7]
COUNTS = [
    [1, 0, 2, 4, 1, 2, 2, 1, 1, 0, 0, 0, 0, 0],
    [1, 1, 4, 4, 1, 5, 5, 0, 2, 0, 0, 0, 0, 0],
    [1, 0, 9, 5, 7, 11, 11, 7, 7, 5, 2, 1, 0, 0],
    [0, 3, 3, 5, 2, 17, 17, 14, 13, 4, 0, 0, 0, 0],
    [0, 3, 5, 14, 15, 36, 38, 28, 38, 19, 11, 4, 0, 0],
    [1, 0, 7, 11, 16, 25, 31, 34, 48, 21, 18, 4, 3, 0],
    [0, 0, 1, 16, 4, 17, 27, 20, 33, 25, 20, 11, 4, 5],
    [1, 0, 1, 0, 1, 1, 3, 12, 18, 14, 7, 4, 3, 3],
    [0, 0, 0, 0, 1, 3, 4, 3, 5, 10, 4, 9, 2, 2],
    [0, 0, 0, 0, 0, 0, 0, 1, 2, 1, 2, 7, 2, 4],
    [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 3, 0],
]

parent, child = np.meshgrid(PARENTS, CHILDREN, indexing="ij")
counts = np.ravel(COUNTS)
model = sw.MultivariateNormal.fit({"parent": parent.repeat(counts), "child": child.repeat(counts)})
print(f"Centre {model.mean.round(2)}, correlation {model.correlation[0, 1]:.3f}")

expected, sd = model.regress("child", {"parent": 72})
print(f"Parents of 72 inches have children of {expected:.1f}, give or take {sd:.1f}.")
(low,), (high,) = model.posterior("slope").interval()
print(f"Children keep {low:.0%} to {high:.0%} of their parents' distance from the mean.")

figure, ax = plt.subplots(figsize=(6, 7), layout="constrained")
ax.scatter(parent, child, s=6 * counts, color="0.7")
for level in (0.5, 0.8, 0.95):
    ax.plot(*model.contour(level).T, color="#0072B2", label="50%, 80% and 95% contours" if level == 0.5 else None)
ax.plot(PARENTS, model.regress("child", {"parent": PARENTS})[0], color="#D55E00", label="regression")
ax.axline(model.mean, slope=1, color="0.3", linestyle=":", label="no regression to the mean")
ax.set(xlabel="parents' mean height (inches)", ylabel="child's height (inches)", aspect="equal")
figure.legend(loc="outside upper center", ncols=2, frameon=False)
figure.savefig("galton_heights.png")
