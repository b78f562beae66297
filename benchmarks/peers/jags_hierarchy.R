# The normal hierarchy in JAGS, with wide priors on centre and spread. Prints the time and the draws of the spread.
suppressMessages(library(rjags))
d <- read.csv(commandArgs(TRUE)[1])
code <- "model {
  for (j in 1:length(value)) {
    truth[j] ~ dnorm(centre, 1 / spread^2)
    value[j] ~ dnorm(truth[j], 1 / se[j]^2)
  }
  centre ~ dnorm(0, 1e-6)
  spread ~ dunif(0, 100)
}"
starts <- lapply(1:4, function(chain) list(spread = chain / 2, .RNG.name = "base::Mersenne-Twister", .RNG.seed = chain))
seconds <- system.time({
  model <- jags.model(textConnection(code), d, starts, n.chains = 4, n.adapt = 500, quiet = TRUE)
  draws <- coda.samples(model, "spread", 2500, progress.bar = "none")
})[["elapsed"]]
cat("seconds", seconds, "\nspread", unlist(draws), "\n")
