"""Time and memory of reading a catalogue, by rows, by columns and by format. No picture is opened."""

import csv
import json
import random
import sys
from itertools import islice

from common import measure, parser, row, run_parts
from more_itertools import chunked

# What an ingest asks of a catalogue, in a process of its own. The kernel keeps the peak, so none is missed.
READ = """
import re, sys, time
from hvdb.catalogue.catalogue import Catalogue, Metadata
paths = {f"/shop/images/{number}.jpg" for number in range(int(sys.argv[2]))}
start = time.process_time()
catalogue = Catalogue(Metadata(sys.argv[1], id_column="id"), {}, needs_paths=True)
problems = []
matched = sum(1 for _ in catalogue.match(paths, problems))
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(matched, time.process_time() - start, peak / 1e6)
"""
COLOURS = ("Red", "Blue", "Black", "White", "Green", "Navy Blue", "Grey", "Beige")
TAGS = ("sale", "new", "summer", "gift", "eco", "kids")


def products(count):
    """Rows of about 85 bytes, whose ids name the files. Names are all distinct, and prices nearly."""
    choose = random.Random(0)
    for number in range(count):
        colour = choose.choice(COLOURS)
        yield {
            "id": number,
            "name": f"{colour} café shirt {choose.getrandbits(52):013x}",
            "colour": colour,
            "price": f"{choose.uniform(1, 2000):.2f} USD",
            "stock": choose.randrange(500),
            "added": f"{choose.randrange(2015, 2025)}-{choose.randint(1, 12):02}-{choose.randint(1, 28):02}",
            "tags": ",".join(choose.sample(TAGS, 2)),
        }


def saved(file, rows):
    if file.exists():
        return file
    if file.suffix == ".parquet":
        import pyarrow.parquet

        batches = [pyarrow.RecordBatch.from_pylist(block) for block in chunked(rows, 100_000)]
        pyarrow.parquet.write_table(pyarrow.Table.from_batches(batches), file)
    elif file.suffix == ".xlsx":
        import openpyxl

        workbook = openpyxl.Workbook(write_only=True)
        sheet = workbook.create_sheet()
        for line in grid(rows):
            sheet.append(line)
        workbook.save(file)
    else:
        with file.open("w", newline="", encoding="utf-8") as stream:
            if file.suffix == ".jsonl":
                stream.writelines(json.dumps(each) + "\n" for each in rows)
            else:
                csv.writer(stream).writerows(grid(rows))
    return file


def grid(rows):
    for first in islice(rows, 1):
        yield from (list(first), list(first.values()))
    yield from (list(each.values()) for each in rows)


def report(file, files):
    matched, seconds, peak = measure(sys.executable, "-c", READ, file, files).out.split()
    row(file.name, file.stat().st_size / 1e6, files, matched, float(seconds), round(float(peak)))


def heading():
    row("table", "MB", "files", "matched", "CPU seconds", "peak MB")


def rows(options):
    heading()
    for count, files in ((120_000, 120_000), (1_200_000, 1_200_000), (1_200_000, 2000)):
        report(saved(options.work / f"rows-{count}.csv", products(count)), files)


def columns(options):
    heading()
    for width in (1000, 4000, 16_000):
        wide = ({"id": id} | {f"c{place}": id * place for place in range(width)} for id in range(50))
        report(saved(options.work / f"columns-{width}.csv", wide), 50)


def formats(options):
    heading()
    for extension in ("jsonl", "parquet", "xlsx"):
        report(saved(options.work / f"rows-120000.{extension}", products(120_000)), 120_000)


if __name__ == "__main__":
    run_parts(parser(__doc__), rows, columns, formats)
