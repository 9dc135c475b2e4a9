"""Measures of confidence: AUROC, calibration error and meta-d'."""
