import hvdb
import numpy as np
from qdrant_client import QdrantClient, models

client = QdrantClient(":memory:")  # or QdrantClient(url=...)
vectors = np.random.default_rng(0).normal(size=(100, 512))
client.create_collection("products", models.VectorParams(size=512, distance=models.Distance.COSINE))
client.upload_collection("products", vectors, payload=[{"stock": n} for n in range(100)], ids=range(100))

with hvdb.open(client, collection="products") as products:  # add model="clip-openai" to embed images and text
    products.attach()
    products.create_notion("style", ["plain", "ornate", "rustic"], embeddings=vectors[:3])
    in_stock = models.Filter(must=[models.FieldCondition(key="stock", range=models.Range(gt=50))])
    hits = products.search(vectors[0], notion="style", where=in_stock)
    assert all(hit.payload["stock"] > 50 for hit in hits)
    products.detach()
