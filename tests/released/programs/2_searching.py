import hvdb
from PIL import Image

with hvdb.open("photos.hvdb") as photos:
    first = photos.search(text="a cup of coffee")[0]
    photos.search(id=first.id, notion={"colors": 1.0}, where=["width>=300"], rerank="none")
    photos.search(Image.open("img.jpg"), ignore="colors", like=["blue:0.5"], unlike=[hvdb.Id(first.id)])
    photos.search("img.jpg", prompts=hvdb.Prompts.from_preset("materials"))

    by_image, by_text = photos.search_many(["img.jpg", hvdb.Text("a rocket")], k=5)
    assert "rocket" in by_text[0].path
