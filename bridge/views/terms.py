"""The report's terms, for a reader from another field. Each meaning goes on from its term."""

TERMS = {
    "train": "is the data that the model learnt from, so its figures are too good.",
    "val": "is the data on which choices such as the threshold are made.",
    "test": "is the data that was kept apart. Its figures are the ones to quote.",
    "readings": "are the models that the saved weights could belong to, which differ in settings that weights omit.",
    "Accuracy": "is the share of right answers. Compare it with always answering with the majority class.",
    "ROC AUC": "is the chance that a random positive scores above a random negative: 0.5 by guessing, and 1 at best.",
    "Precision": "is the share of those predicted to be of a class that really are.",
    "Recall": "is the share of a class that is found.",
    "F1": "joins precision and recall in one figure, which is high only if both are.",
    "MRR": "is the mean of 1 / rank of each true pair among the negatives.",
    "RMSE": "and MAE are typical errors, in the target's own units. RMSE counts large ones more.",
    "95% intervals": "show how far a figure could move on another sample of this size. Wilson, DeLong and the "
    "bootstrap are ways to compute them.",
    "ECE": "is the mean gap between how sure the model is and how often it is right.",
    "Adjusted p": "is how likely so weak a slice would be by chance alone, allowing for how many were tried.",
}
