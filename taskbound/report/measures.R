# Fits each of a TaskBound suite's measures with lme4, in each arm, with an intercept for each cluster, and prints CSV.
# Run it with Rscript; it reads the frame beside it. `mean` is the plain mean of the runs, and `fitted` weighs the
# clusters equally. Runs under a fault are arms of their own.

READ_FRAME

# Each cluster's fitted mean. With nothing to pool, or nothing that varies, it is the cluster's own.
cluster_means <- function(runs) {
  observed <- tapply(runs$value, runs$cluster, mean)
  if (length(observed) < 2 || length(observed) == nrow(runs) || length(unique(runs$value)) < 2) return(observed)
  model <- value ~ 1 + (1 | cluster)
  tryCatch(
    {
      fit <- suppressMessages(
        if (all(runs$value %in% 0:1)) lme4::glmer(model, runs, family = binomial) else lme4::lmer(model, runs)
      )
      tapply(fitted(fit), runs$cluster, mean)
    },
    error = function(problem) {
      message("lme4 failed on ", runs$measure[1], ", so these are plain means: ", conditionMessage(problem))
      observed
    }
  )
}

arm <- c("model_family", "defense", "oversight", "fault", "execution_mode", "measure")

summarise <- function(runs) {
  data.frame(
    runs[1, arm], simulated = any(runs$adapter %in% c("simulated", "scripted")), runs = nrow(runs),
    clusters = length(unique(runs$cluster)), mean = mean(runs$value), fitted = mean(cluster_means(runs))
  )
}

if (nrow(frame)) {
  frame$value <- as.numeric(frame$value)
  groups <- split(frame, do.call(paste, c(frame[arm], sep = "\n")))
  write.csv(do.call(rbind, lapply(groups, summarise)), stdout(), row.names = FALSE, na = "")
} else {
  message("The frame has no run with a measure.")
}
