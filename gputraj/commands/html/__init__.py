"""Folders of results: tables, pictures, summary.json and a page that shows them."""
