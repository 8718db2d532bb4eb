"""HTTP/JSON for every call of the contracts, and the web page."""
