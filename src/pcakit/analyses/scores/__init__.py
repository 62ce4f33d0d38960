"""What ordinary and kernel PCA share: all that follows from the scores of the samples."""
