"""`hvdb delta`"""

from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    notions: options.Notions = None,
    where: options.Where = None,
    seed: options.Seed = 0,
    vector: options.Vector = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Gromov's relative δ is 0 for a tree, and nearer 1 the less a hyperbolic space suits the points.

    \b
    hvdb delta
    """
    with open_collection(db, collection, vector=vector) as photos:
        result = photos.delta(notion=notions, where=where, seed=seed)
    curvature = f"{result.curvature:.3f}" if result.curvature else "any: the points form a tree"
    sentence = (
        f"relative δ {result.relative_delta:.3f} ± {result.deviation:.3f}, suggested curvature {curvature}"
    )
    output.print_result(as_json, result, sentence)
