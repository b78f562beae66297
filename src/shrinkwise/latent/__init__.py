"""What units share: the effects of covariates and groups, as a Gaussian model on the link scale.

    eta = A u,    u ~ Normal(0, inverse of Q),    theta_i ~ G, placed at eta_i

`terms` gives A, `solvers` the posterior of u, and `fitting` the variances in Q. What is kept is `Effects`.
"""
