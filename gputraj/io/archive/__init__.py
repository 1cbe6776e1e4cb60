"""The Zarr archive; docs/formats.md describes its format."""
