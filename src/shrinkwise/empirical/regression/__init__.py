"""How covariates and groups move the prior."""
