import hvdb

with hvdb.open("photos.hvdb", model="lite") as photos:
    photos.ingest("./photos")
    photos.create_notion("colors", ["a red car", "a blue car", "a green car"])
    for hit in photos.search("img.jpg", notion="colors", k=3):
        print(hit.path, hit.score, hit.prompt)
