"""Run steps once and store their results: fingerprints, leases, local workers and Dask."""
