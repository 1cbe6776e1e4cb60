"""Clustering and classifiers, as scikit-learn estimators."""
