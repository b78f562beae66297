# Usage: shrink.R FILE METHOD. Prints the seconds for the fit with posterior means and sds, and the log likelihood.
arguments <- commandArgs(trailingOnly = TRUE)
d <- data.table::fread(arguments[1])
say <- function(name, value) cat(name, format(value, digits = 15), "\n")

npmle <- function() {
  grid <- seq(min(d$observed), max(d$observed), length.out = 300)
  likelihood <- dnorm(outer(d$observed, grid, "-") / d$size) / d$size
  weights <- mixsqp::mixsqp(likelihood, control = list(verbose = FALSE))$x
  marginal <- drop(likelihood %*% weights)
  mean <- drop(likelihood %*% (weights * grid)) / marginal
  sd <- sqrt(pmax(drop(likelihood %*% (weights * grid^2)) / marginal - mean^2, 0))
  list(log_likelihood = sum(log(marginal)))
}
ash <- function(...) list(log_likelihood = ashr::ash(d$observed, d$size, ...)$loglik)
beta_binomial <- function() {
  fit <- VGAM::vglm(cbind(observed, size - observed) ~ 1, VGAM::betabinomialff, data = d)
  list(shapes = VGAM::Coef(fit))
}

method <- switch(arguments[2],
  npmle = npmle,
  ash_normal = function() ash(mixcompdist = "normal"),
  ash_default = ash,
  beta_binomial = beta_binomial
)
for (package in c("ashr", "mixsqp", "VGAM")) suppressMessages(loadNamespace(package))
# A small table is timed on its second run, once R has compiled what it calls.
for (run in seq_len(if (nrow(d) <= 1000) 2 else 1)) seconds <- system.time(result <- method())[["elapsed"]]
say("seconds", seconds)
for (name in names(result)) say(name, result[[name]])
