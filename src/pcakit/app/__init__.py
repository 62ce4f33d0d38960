"""`pcakit app`: a page on the user's own machine, over the options, remedies and report."""
