"""How much stock to order when a unit short costs nine times a unit over. The sales figures are made up."""

import numpy as np

import shrinkwise as sw

# Before the launch, we thought weekly demand would average between 4 and 16. Four weeks then sold 37.
prior = sw.priors.Gamma.from_quantiles({0.05: 4, 0.95: 16})
rate = sw.update(sw.Counts(37, exposure=4), prior)
print(f"Average weekly demand: {rate.mean()[0]:.1f}, of which the prior gave {rate.prior_share[0]:.0%}")

# The order must meet next week's demand, which varies far more than its average does.
demand = rate.predictive(exposure=1)
cost = sw.losses.Linear(too_low=9, too_high=1)
for name, order in (("the average", np.round(demand.mean())), ("the best amount", demand.decide(cost))):
    print(f"Order {name}, {order[0]:.0f}: expected cost {demand.expected_loss(order, cost)[0]:.2f}")


def with_delivery(sold, order):
    """Stock comes in cases of 6, and each case costs 3 to deliver."""
    return cost(sold, order) + 3 * order / 6


print(f"In cases of 6, with delivery: order {demand.decide(with_delivery, actions=range(0, 60, 6))[0]}")

# The same decision for a simulated catalogue, whose prior is learned from the catalogue itself.
rng = np.random.default_rng(0)
true_rates = rng.gamma(2, 2, 5000)
sales, next_week = rng.poisson(2 * true_rates), rng.poisson(true_rates)
fit = sw.shrink(sw.Counts(sales, exposure=2))
orders = fit.posterior.predictive(exposure=1).decide(cost)
print(f"\nCost for each of 5,000 products: {cost(next_week, orders).mean():.2f}")
print(f"Ordering each one's average sales instead: {cost(next_week, np.round(sales / 2)).mean():.2f}")
