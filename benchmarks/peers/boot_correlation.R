# 95% BCa limits for a correlation by the boot package.
library(boot)
d <- as.matrix(read.csv(commandArgs(TRUE)[1]))
set.seed(1)
seconds <- system.time({
  limits <- boot.ci(boot(d, function(d, i) cor(d[i, 1], d[i, 2]), R = 9999), type = "bca")$bca[4:5]
})[["elapsed"]]
cat("seconds", seconds, "\nlimits", limits, "\n")
