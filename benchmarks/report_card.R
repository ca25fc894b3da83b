# glmnet's answers to the Lasso cases that `lassolda export DIR` wrote.
#
#   Rscript report_card.R DIR ANSWERS [THRESH MAXIT]

suppressMessages(library(glmnet))
library(jsonlite)

arguments <- commandArgs(trailingOnly = TRUE)
control <- if (length(arguments) > 2) {
  list(thresh = as.numeric(arguments[3]), maxit = as.numeric(arguments[4]))
}
file <- fromJSON(file.path(arguments[1], "cases.json"), simplifyDataFrame = FALSE)

solve_lasso <- function(X, y, alpha) {
  p <- ncol(X)
  if (p == 1) X <- cbind(X, 0) # glmnet needs two columns
  # Its manual asks for a decreasing sequence, not one lambda.
  top <- max(abs(crossprod(scale(X, scale = FALSE), y - mean(y)))) / nrow(X)
  lambda <- top * 0.8^(0:40)
  lambda <- c(lambda[lambda > alpha], alpha)
  fit <- do.call(glmnet, c(list(X, y, lambda = lambda, standardize = FALSE), control))
  as.numeric(fit$beta[1:p, ncol(fit$beta)])
}

answers <- list()
warned <- list()
for (case in Filter(function(case) case$problem == "lasso", file$cases)) {
  data <- file$datasets[[case$dataset]]
  answers[[case$name]] <- withCallingHandlers(
    solve_lasso(data$X, data$y, case$alpha),
    warning = function(w) {
      warned <<- c(warned, case$name)
      invokeRestart("muffleWarning")
    }
  )
}
document <- list(
  format = "lassolda-answers", version = 1, answers = answers,
  glmnet = format(packageVersion("glmnet")), warned = warned
)
write_json(document, arguments[2], digits = I(17), auto_unbox = TRUE)
