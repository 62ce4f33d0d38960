"""Charts described as data. No module here knows a method."""
