# Efron's g-model by deconvolveR: for successes and trials, or for the frequencies of the counts 1, 2, ...
library(deconvolveR)
d <- read.csv(commandArgs(TRUE)[1])
seconds <- system.time({
  stats <- if ("trials" %in% names(d)) {
    deconv(tau = seq(0.01, 0.99, 0.01), X = cbind(d$trials, d$successes), family = "Binomial", c0 = 1)$stats
  } else {
    deconv(tau = exp(seq(-4, 4.5, 0.025)), y = d$frequency, n = nrow(d), c0 = 2)$stats
  }
})[["elapsed"]]
cat("seconds", seconds, "\nweights", stats[, "g"], "\n")
