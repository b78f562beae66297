"""Ten unrelated means are estimated better together than apart, wherever they lie. The data are simulated."""

import matplotlib.pyplot as plt
import numpy as np

import shrinkwise as sw

MEANS = 10
estimators = {
    "each value alone": "flat",
    "James-Stein": lambda values: sw.james_stein(values, 1, toward="zero", positive_part=False),
    "its positive part": lambda values: sw.james_stein(values, 1, toward="zero"),
}
truth = np.outer(np.linspace(0, 8, 9), np.ones(MEANS) / np.sqrt(MEANS))  # ever further from the origin

risk = sw.risk(estimators, truth, se=1, simulations=1500)
print(risk)
risk.plot()
plt.show()
