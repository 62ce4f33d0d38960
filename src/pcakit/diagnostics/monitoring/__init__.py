"""Sequential alarms on new rows, and the variables that cause them."""
