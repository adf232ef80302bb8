from pathlib import Path

import hvdb
import numpy as np

random = np.random.default_rng(0)
kinds = np.arange(200) % 4
Path("rows.csv").write_text("id,kind\n" + "".join(f"{n},{kind}\n" for n, kind in enumerate(kinds)))

with hvdb.open("vectors.hvdb") as points, hvdb.open("backup.hvdb") as backup:
    vectors = np.eye(16)[kinds] + 0.4 * random.normal(size=(200, 16))
    points.ingest_vectors(vectors, hvdb.Metadata("rows.csv", id_column="id"))
    points.train_notion("kinds", label="kind", settings=hvdb.HeadSettings(dim=4, steps=50, lr=0.01))
    for row in points.evaluate("kind", notions=["kinds"]):
        print(row.name, row.rerank, row.scores.map_at_r)
    points.plot(notion="kinds", label="kind").save("disk.png")
    points.copy_to(backup)
