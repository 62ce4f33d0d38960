"""The steps from given columns to analysed columns: fitted once, replayed on new rows."""
