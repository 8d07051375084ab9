"""Tree ensembles: scikit-learn grows them, and one compiled vote predicts."""
