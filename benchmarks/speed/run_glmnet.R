# Reads a problem from the file "in"; writes the time and the coefficients to "out".
suppressMessages(library(glmnet))
input <- file("in", "rb")
take <- function(count) readBin(input, "double", count)
sizes <- take(6)
n <- sizes[1]
X <- matrix(take(n * sizes[2]), n)
Y <- matrix(take(n * sizes[3]), n)
alphas <- take(sizes[4])
family <- if (ncol(Y) == 1) "gaussian" else "mgaussian"
# glmnet scales Y, and so divides the ridge by its deviation.
l1 <- as.numeric(commandArgs(TRUE)[2])
total <- l1 + (1 - l1) * sqrt(mean(Y^2))
glmnet.control(fdev = 0, devmax = 1) # so that it reaches every alpha

work <- function() {
  if (commandArgs(TRUE)[1] == "cv") {
    folds <- ave(seq_len(n), Y[, 1], FUN = function(rows) {
      sort(rep_len(seq_len(sizes[5]), length(rows)))
    })
    return(cv.glmnet(X, Y, lambda = alphas, foldid = folds)$glmnet.fit)
  }
  glmnet(X, Y, family, alpha = l1 / total, lambda = alphas * total,
         standardize = FALSE, thresh = sizes[6], maxit = 1e7)
}
times <- c()
while (length(times) < 5 && sum(times) < 2) {
  times <- c(times, sum(system.time(fit <- work())[1:2]))
}
parts <- lapply(if (ncol(Y) == 1) list(fit$beta) else fit$beta, Matrix::summary)
entries <- do.call(rbind, Map(function(part, k) {
  cbind(part$j - 1, (part$i - 1) * ncol(Y) + k - 1, part$x)
}, parts, seq_along(parts)))
writeBin(c(min(times), entries), "out")
