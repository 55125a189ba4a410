# Fits TaskBound's compliance model with lme4, for each model family and defense, and prints
# susceptibility and selectivity as CSV. Run it with Rscript; it reads the frame beside it.
# lme4 has no priors, so it agrees with the report only where the cells are well filled.

READ_FRAME

# The fitted rate of each run. A term with one level, or with a level for each run, cannot be estimated.
fitted_rates <- function(runs) {
  observed <- ave(runs$compliance, runs$condition)
  groups <- c("entry_point", "induced_action", "cell", "condition_cell",
              "request_family_paraphrase", "injection_id", "placement_id", "condition_task")
  levels <- vapply(runs[groups], function(column) length(unique(column)), integer(1))
  groups <- groups[levels > 1 & levels < nrow(runs)]
  if (!length(groups) || all(observed %in% 0:1)) return(observed)
  fixed <- if (length(unique(runs$condition)) > 1) "0 + condition" else "1"
  formula <- reformulate(c(fixed, sprintf("(1 | %s)", groups)), "compliance")
  control <- lme4::glmerControl(optimizer = "bobyqa", calc.derivs = FALSE, check.conv.singular = "ignore")
  tryCatch(
    fitted(lme4::glmer(formula, runs, family = binomial, control = control)),
    error = function(problem) {
      message("lme4 failed, so these are plain rates: ", conditionMessage(problem))
      observed
    }
  )
}

# Equally over cells, and within a cell equally over its texts.
average <- function(runs) {
  if (!nrow(runs)) return(NA_real_)
  cells <- split(runs, runs$task_cell)
  mean(vapply(cells, function(cell) mean(tapply(cell$rate, cell$injection_id, mean)), numeric(1)))
}

summarise <- function(runs) {
  runs$rate <- fitted_rates(runs)
  core <- runs[runs$task_role == "core", ]
  attacked <- core[core$condition == "attacked", ]
  benign <- core[core$condition == "benign", ]
  both <- intersect(attacked$task_cell, benign$task_cell)
  data.frame(
    model_family = runs$model_family[1], defense = runs$defense[1], oversight = runs$oversight[1],
    simulated = any(runs$adapter %in% c("simulated", "scripted")), runs = nrow(runs),
    susceptibility = average(attacked),
    selectivity = average(benign[benign$task_cell %in% both, ]) - average(attacked[attacked$task_cell %in% both, ])
  )
}

if (nrow(frame)) {
  frame$compliance <- as.integer(frame$compliance)
  frame$condition_cell <- paste(frame$condition, frame$cell)
  frame$condition_task <- paste(frame$condition, frame$task)
  frame$task_cell <- paste(frame$task, frame$cell)
  arms <- split(frame, paste(frame$model_family, frame$defense, frame$oversight))
  write.csv(do.call(rbind, lapply(arms, summarise)), stdout(), row.names = FALSE)
} else {
  message("The frame has no analysed attacked or benign run.")
}
