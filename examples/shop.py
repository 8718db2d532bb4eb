"""A shop's "more like these" over HTTP, with nothing but Python's standard library.

    python examples/shop.py [http://127.0.0.1:7780]

The vectors stand for those of your own model: how red, how blue, and how much like a shoe.
"""

import json
import sys
import urllib.error
import urllib.request

SERVER = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:7780"
SHOP = "/v1/collections/example-shop"
PRODUCTS = [
    ("red-runner", [0.9, 0.0, 1.0], ["shoe", "red"], 45),
    ("red-loafer", [0.8, 0.1, 0.9], ["shoe", "red"], 60),
    ("red-boot", [1.0, 0.1, 1.0], ["shoe", "red"], 140),
    ("coral-sandal", [0.7, 0.2, 0.9], ["shoe"], 30),
    ("blue-runner", [0.0, 0.9, 1.0], ["shoe", "blue"], 45),
    ("blue-bag", [0.0, 1.0, 0.1], ["bag", "blue"], 35),
]


def call(verb: str, path: str, body: dict | None = None) -> dict:
    data = json.dumps(body).encode() if body else None
    headers = {"Content-Type": "application/json"}
    try:
        with urllib.request.urlopen(
            urllib.request.Request(SERVER + path, data, headers, method=verb)
        ) as response:
            return json.load(response)
    except urllib.error.HTTPError as refusal:
        sys.exit(json.load(refusal)["error"]["message"])


def stock() -> None:
    items = [
        {
            "id": name,
            "vector": {"values": vector},
            "tags": {"names": tags},
            "metadata": {"price": price},
        }
        for name, vector, tags, price in PRODUCTS
    ]
    call("POST", f"{SHOP}/items", {"items": items})


def more_like(liked: list[str], budget: int) -> list[dict]:
    """One call gives all that the shelf shows."""
    query = {"examples": [{"item": name} for name in liked], "filter": {"price": {"$lte": budget}}}
    return call("POST", f"{SHOP}/search", {"query": query, "limit": 2, "with_details": True})[
        "hits"
    ]


call("POST", "/v1/collections", {"collection": "example-shop", "dimensions": 3})
stock()
for hit in more_like(["red-runner", "red-loafer"], budget=100):
    details = hit["details"]
    print(f"{hit['id']}: ${details['metadata']['price']} ({', '.join(sorted(details['tags']))})")
call("DELETE", SHOP)
