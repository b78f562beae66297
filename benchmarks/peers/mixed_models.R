# Usage: mixed_models.R FILE KIND PACKAGE. Prints the CPU seconds for the fit with each row's fitted value.
# Every column but `observed`, `size` and `x` is a factor with a random intercept.
arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[1])
kind <- arguments[2]
factors <- setdiff(names(d), c("observed", "size", "x"))
d[factors] <- lapply(d[factors], factor)
seen <- d[d$size > 0, ]
has_unit <- "unit" %in% factors

response <- if (kind == "proportions") "cbind(observed, size - observed)" else "observed"
terms <- c(intersect("x", names(d)), sprintf("(1 | %s)", factors), if (kind == "counts") "offset(log(size))")
model <- as.formula(paste(response, "~", paste(terms, collapse = " + ")))
family <- switch(kind, proportions = binomial(), counts = poisson(), estimates = gaussian())

by_lme4 <- function() {
  if (kind != "estimates") {
    control <- lme4::glmerControl(optimizer = "nloptwrap", calc.derivs = FALSE)
    return(lme4::glmer(model, seen, family, control, nAGQ = 0))
  }
  # lmer cannot hold the noise at the standard errors, so it estimates a multiple of them.
  control <- lme4::lmerControl(calc.derivs = FALSE, check.nobs.vs.nlev = "ignore", check.nobs.vs.nRE = "ignore")
  lme4::lmer(model, seen, control = control, weights = 1 / size^2)
}
by_glmmtmb <- function() {
  dispersion <- if (kind == "estimates" && has_unit) ~ 0 + offset(log(size)) else ~1
  glmmTMB::glmmTMB(model, seen, family, dispformula = dispersion, se = FALSE)
}
# From the effects, which is quicker than `predict`. A level without data has none.
row_values <- function(fit) {
  conditional <- function(part) if (inherits(fit, "glmmTMB")) part$cond else part
  fixed <- conditional(lme4::fixef(fit))
  effects <- conditional(lme4::ranef(fit, condVar = FALSE))
  each <- sapply(factors, function(name) effects[[name]][match(d[[name]], rownames(effects[[name]])), 1])
  family$linkinv(fixed[[1]] + (if (length(fixed) > 1) fixed[[2]] * d$x else 0) + rowSums(each, na.rm = TRUE))
}

invisible(loadNamespace(arguments[3]))
method <- switch(arguments[3], lme4 = by_lme4, glmmTMB = by_glmmtmb)
times <- c()
while (length(times) < 3 && sum(times) < 5) {
  times <- c(times, sum(system.time({
    fit <- method()
    values <- row_values(fit)
  })[c("user.self", "sys.self")]))
}
cat("seconds", min(times), "\nvalues", values, "\n")
# With equal standard errors the unit's effect is part of the residual, whose variance says how to split it.
if (kind == "estimates" && !has_unit) {
  cat("residual_variance", (sigma(fit) * if (arguments[3] == "lme4") d$size[1] else 1)^2, "\n")
}
