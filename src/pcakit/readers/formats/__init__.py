"""Opens each file format and kind of frame as a `RawTable`."""
