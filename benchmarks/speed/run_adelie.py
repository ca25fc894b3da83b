"""Reads a problem from the file "in"; writes the time and the coefficients to "out"."""

import sys
import time

import adelie
import numpy as np

raw = np.fromfile("in")
n, p, d, count, size = raw[:5].astype(int)
X, Y, alphas = np.split(raw[6:], [n * p, n * (p + d)])
X, Y = X.reshape(p, n).T, np.ascontiguousarray(Y.reshape(d, n).T)
groups, times = np.arange(0, p, size), []
while len(times) < 5 and sum(times) < 2:
    start = time.process_time()
    fit = adelie.grpnet(
        X,
        adelie.glm.gaussian(Y[:, 0].copy()) if d == 1 else adelie.glm.multigaussian(Y),
        groups=groups,
        penalty=np.sqrt(np.diff(groups, append=p)),
        lmda_path=alphas / d,  # its loss is divided by the number of responses
        alpha=float(sys.argv[2]),
        tol=raw[5],
        max_iters=10**7,
        early_exit=False,
        progress_bar=False,
    )
    times.append(time.process_time() - start)
coefs = fit.betas.tocoo()
np.concatenate([[min(times)], coefs.row, coefs.col, coefs.data]).tofile("out")
