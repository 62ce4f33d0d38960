"""Adapters for data on disk: table files, and arrays in HDF5, NetCDF and Zarr stores."""
