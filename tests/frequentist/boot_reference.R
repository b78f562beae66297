# Makes boot_reference.csv: 90% BCa limits from R's boot package, with 200,000 resamples.
# Usage: Rscript boot_reference.R DATA_FOLDER > boot_reference.csv
library(boot)
set.seed(1)
statistics <- list(
  correlation = function(d, i) cor(d[i, 1], d[i, 2]),
  eigenratio = function(d, i) { values <- eigen(cov(d[i, ]), TRUE, TRUE)$values; values[1] / sum(values) },
  ratio = function(d, i) mean(d[i, 1]) / mean(d[i, 2])
)
cat("file,statistic,low,high\n")
for (file in c("law_school_15", "student_scores_22", "student_scores_88")) {
  d <- as.matrix(read.csv(file.path(commandArgs(TRUE)[1], paste0(file, ".csv")))[, 1:2])
  for (name in names(statistics)) {
    run <- boot(d, statistics[[name]], R = 200000)
    jackknife <- sapply(seq_len(nrow(d)), function(row) statistics[[name]](d, -row))
    limits <- boot.ci(run, 0.9, "bca", L = (nrow(d) - 1) * (mean(jackknife) - jackknife))$bca[4:5]
    cat(sprintf("%s,%s,%.9g,%.9g\n", file, name, limits[1], limits[2]))
  }
}
