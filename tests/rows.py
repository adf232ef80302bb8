"""Small collections whose rows are as untidy as a shop's."""

import numpy as np
from helpers import Factors

import hvdb


def make_rows(folder):
    """600 vectors with blanks, lists and two spellings of each colour, and two notions."""
    factors = Factors()
    rows = [
        {
            "id": f"p{number}",
            "color": f"color{color}".upper() if number % 4 == 0 else f"color{color}",
            "shape": f"shape{shape}",
            "tags": [f"t{number % 11}", f"t{number % 13}"] if number % 6 else None,
            "year": 2000 + number % 20,
            "price": (number % 9 + 1) / 10 + 0.2 if number % 7 else None,
            "sale": number % 3 == 0,
            "added": f"2024-05-{number % 5 + 1:02}T{number % 24:02}:30:00",
            "rare": f"r{number}" if number % 25 == 3 else None,
        }
        for number, (color, shape) in enumerate(zip(*factors.labels.values(), strict=True))
    ]
    photos = hvdb.open(folder / "db")
    photos.ingest_vectors(factors.vectors, hvdb.Metadata(rows, "id"))
    for factor in factors.labels:
        factors.create(photos, factor)
    return photos


def make_attached():
    """60 points that another application wrote."""
    from qdrant_client import QdrantClient, models

    client = QdrantClient(":memory:")
    client.create_collection("theirs", models.VectorParams(size=8, distance=models.Distance.COSINE))
    payloads = [{"info": {"color": ("red", "green", "blue")[n % 3]}, "stock": n} for n in range(60)]
    vectors = np.random.default_rng(0).normal(size=(60, 8))
    client.upload_collection("theirs", vectors, payloads, ids=range(60))
    return hvdb.open(client, "theirs")
