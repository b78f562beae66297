"""Usage: mixed_models.py FILE KIND SOLVER. GPBoost's twin of mixed_models.R, which describes the input and output."""

import sys
import time
from contextlib import redirect_stdout

import gpboost
import numpy as np
import polars as pl
from scipy import special

path, kind, solver = sys.argv[1:]
table = pl.read_csv(path)
factors = table.drop("observed", "size", "x", strict=False)
has_unit = "unit" in factors.columns
codes = factors.to_numpy()
observed, size = table["observed"].to_numpy(), table["size"].to_numpy()
fixed = np.column_stack([np.ones(len(table)), *([table["x"]] if "x" in table.columns else [])])
seen = size > 0


def fit():
    likelihood = {"proportions": "binomial_logit", "counts": "poisson", "estimates": "gaussian"}[kind]
    response, weights, offset, parameters = observed[seen], None, None, {}
    if kind == "proportions":
        response, weights = response / size[seen], size[seen].astype(float)
    elif kind == "counts":
        offset = np.log(size[seen])
    elif has_unit:  # the noise is held at the standard errors
        weights, count = 1 / size**2, codes.shape[1]
        parameters = {"init_cov_pars": np.append(1, np.full(count, 0.1)), "estimate_cov_par_index": [0] + [1] * count}
    model = gpboost.GPModel(
        likelihood, group_data=codes[seen], weights=weights, matrix_inversion_method=solver, num_parallel_threads=1
    )
    model.fit(response, fixed[seen], params=parameters, offset=offset)

    effects = np.asarray(model.predict_training_data_random_effects(offset=offset))
    predictor = fixed @ np.ravel(model.get_coef(std_err=False))
    for levels, by_row in zip(codes.T, effects.T, strict=True):
        by_level = np.zeros(levels.max() + 1)
        by_level[levels[seen]] = by_row
        predictor += by_level[levels]
    return model, {"proportions": special.expit, "counts": np.exp, "estimates": np.asarray}[kind](predictor)


times = []
while len(times) < 3 and sum(times) < 5:
    start = time.process_time()
    with redirect_stdout(sys.stderr):  # where GPBoost's messages belong
        model, values = fit()
    times.append(time.process_time() - start)
print("seconds", min(times))
print("values", *values)
if kind == "estimates" and not has_unit:
    print("residual_variance", np.ravel(model.get_cov_pars(std_err=False))[0])
