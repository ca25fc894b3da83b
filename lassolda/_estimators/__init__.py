"""scikit-learn classifiers around the problems and the greedy search."""
