# Local false discovery rates by the locfdr package, with the theoretical and the empirical null.
library(locfdr)
z <- read.csv(commandArgs(TRUE)[1])$z
fit <- function(null) suppressWarnings(locfdr(z, nulltype = null, plot = 0))
seconds <- min(replicate(3, system.time(fit(0))[["elapsed"]]))
theoretical <- fit(0)
empirical <- fit(1)
cat("seconds", seconds, "\n")
cat("theoretical", theoretical$fp0["thest", ], sum(theoretical$fdr < 0.2), "\n")
cat("empirical", empirical$fp0["mlest", ], sum(empirical$fdr < 0.2), "\n")
