"""The Zarr archive; docs/archives.md describes its format."""
