# glmnet's answers to the Lasso cases that `lassolda export DIR` wrote.
#
#   Rscript report_card.R DIR ANSWERS glmnet SETTINGS_AS_JSON

suppressMessages(library(glmnet))
library(jsonlite)
library(parallel)

seconds <- 20
arguments <- commandArgs(trailingOnly = TRUE)
control <- fromJSON(arguments[4])
file <- fromJSON(file.path(arguments[1], "cases.json"), simplifyDataFrame = FALSE)

solve_lasso <- function(X, y, alphas) {
  p <- ncol(X)
  if (p == 1) X <- cbind(X, 0) # glmnet needs two columns
  # Its manual asks for a sequence that falls from the top, not one lambda.
  top <- max(abs(crossprod(scale(X, scale = FALSE), y - mean(y)))) / nrow(X)
  lead <- top * 0.8^(0:40)
  lead <- lead[lead > alphas[1]]
  lambda <- c(lead, alphas)
  fit <- do.call(glmnet, c(list(X, y, lambda = lambda, standardize = FALSE), control))
  t(as.matrix(fit$beta))[seq_len(ncol(fit$beta)) > length(lead), 1:p, drop = FALSE]
}

answer <- function(case) {
  data <- file$datasets[[case$dataset]]
  warned <- FALSE
  rows <- withCallingHandlers(
    solve_lasso(data$X, data$y, c(case[["alpha"]], case[["alphas"]])),
    warning = function(w) {
      warned <<- TRUE
      invokeRestart("muffleWarning")
    }
  )
  list(rows = unname(rows), warned = warned)
}

answers <- warned <- unfinished <- list()
for (case in file$cases) {
  job <- mcparallel(answer(case))
  result <- mccollect(job, wait = FALSE, timeout = seconds)[[1]]
  if (is.null(result)) {
    tools::pskill(job$pid, tools::SIGKILL)
    unfinished <- c(unfinished, case$name)
  }
  if (!is.list(result)) result <- list(rows = NA, warned = TRUE)
  answers[[case$name]] <- result$rows
  if (result$warned) warned <- c(warned, case$name)
}
document <- list(
  format = "lassolda-answers", version = 2, answers = answers,
  warned = warned, unfinished = unfinished
)
write_json(document, arguments[2], digits = I(17), auto_unbox = TRUE)
