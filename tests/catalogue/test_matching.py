"""How rows find their files, and make products."""

import random
import unicodedata

import pytest

from hvdb.catalogue import products
from hvdb.catalogue.catalogue import Catalogue, Listing, Metadata
from hvdb.errors import InputError

MUG_AND_CAP = [("A", "mug.jpg", "mug2.jpg"), ("B", "cap.jpg")]
NO_FILE = "no such image among the ingested files"


@pytest.mark.parametrize(
    "reference",
    [
        "img/café 1.jpg",
        "CAFÉ 1.JPG",
        "café 1",
        "img/café 1",
        r"C:\shop\img\café 1.jpg",
        unicodedata.normalize("NFD", "café 1.jpg"),
        "https://shop.example/files/caf%C3%A9%201.jpg?v=17#top",
        "https://shop.example/w_20,h_20/caf%C3%A9%201",
    ],
)
def test_ways_to_name_a_file(match, reference):
    matched = match(f"sku;image\nA;{reference}", "sku", files=["café 1.jpg", "café 11.jpg"])
    assert (matched.files, matched.problems) == ([("A", "café 1.jpg")], [])


@pytest.mark.parametrize(
    ("options", "ids"),
    [({}, [None, None]), ({"path_column": "id"}, [None, None]), ({"id_column": "id"}, ["15970", "7"])],
)
def test_ids_match_the_names_of_files(match, options, ids):
    matched = match(
        "id,colour\n15970,red\n7,blue\n8,green", files=["7.png", "15970.jpg", "77.jpg"], **options
    )
    assert matched.files == list(zip(ids, ["15970.jpg", "7.png"], strict=True))
    assert (matched.column("id"), matched.without_picture) == ([15970, 7], ["c.csv, line 4"])


def test_ids_are_tried_when_urls_lead_nowhere_but_not_when_names_do(match):
    assert match("id,link\nmug,https://cdn.example/8f3a.jpg", "id").files == [("mug", "mug.jpg")]
    with pytest.raises(InputError, match=r"No row of .*Tried 'image' \(such as 'other.jpg'\).*'bag.jpg'"):
        match("id,image\nmug,other.jpg", "id")


def test_no_match_says_what_was_tried(match):
    with pytest.raises(InputError, match=r"Tried 'url' .* and 'sku' \(such as 'A'\)") as raised:
        match("sku,url\nA,https://cdn.example/8f3a.jpg")
    assert "--path-column" in raised.value.for_command_line()
    with pytest.raises(InputError, match=r"no column of image paths or of ids.*: colour, size"):
        match("colour,size\nred,3")


def test_a_name_that_several_files_have_is_not_guessed(match):
    matched = match(
        "image\nmug\ncap\nb/bag", files=["mug.jpg", "mug.png", "cap.jpg", "a/bag.jpg", "b/bag.png"]
    )
    assert matched.files == [(None, "cap.jpg"), (None, "bag.png")]
    assert matched.problems == ["c.csv, line 2: several files have this name"]


def test_a_name_may_hold_what_parts_a_list(match):
    names = ["mug, red.jpg", "cap.jpg copy.jpg"]
    matched = match("\n".join(["n;image", *(f"1;{name}" for name in names)]), files=names)
    assert (matched.files, matched.problems) == ([(None, name) for name in names], [])


@pytest.mark.parametrize(
    "text",
    [
        'sku,title,images\nA,Mug,"mug.jpg, mug2.jpg"\nB,Cap,cap.jpg',
        "sku,title,images\nA,Mug,mug.jpg|mug2.jpg|mug.jpg\nB,Cap,cap.jpg",
        "sku,title,images\nA,Mug,mug;mug2\nB,Cap,cap",
        "sku,title,images\nA,Mug,\"['mug.jpg', 'mug2.jpg']\"\nB,Cap,['cap.jpg']",
        'sku,title,images\nA,Mug,"http://x.example/mug.jpg?v=1,http://x.example/mug2.jpg"\nB,Cap,http://x.example/cap.jpg',
        "sku,title,image,image2,thumbnail\nA,Mug,mug.jpg,mug2.jpg,bag.jpg\nB,Cap,cap.jpg,,",
        "sku,title,Image Src\nA,Mug,mug.jpg\nA,,mug2.jpg\nB,Cap,cap.jpg",
        "sku,title,size,Image Src\nA,Mug,S,mug.jpg\nA,,M,\nA,,L,mug2.jpg\nB,Cap,S,cap.jpg",
        "sku,title,size,Image Src\nA,Mug,S,\nA,,M,mug.jpg\nA,,L,mug2.jpg\nB,Cap,S,cap.jpg",
        "sku,title,view,image\nA,Mug,front,mug.jpg\nA,Mug,back,mug2.jpg\nB,Cap,front,cap.jpg",
        "sku,title,part,width,path\nA,Mug,0,10,mug.jpg\nA,Mug,1,20,mug2.jpg\nB,Cap,0,10,cap.jpg",
    ],
)
def test_several_photos_make_one_product(match, text):
    matched = match(text, "sku")
    assert (matched.files, matched.column("title"), matched.problems) == (MUG_AND_CAP, ["Mug", "Cap"], [])


def test_the_user_may_name_several_columns(match):
    text = "sku,front,back\nA,mug.jpg,mug2.jpg\nB,cap.jpg,gone.jpg"
    matched = match(text, "sku", path_column="Front, back")
    assert (matched.files, matched.problems) == (MUG_AND_CAP, [f"c.csv, line 3: {NO_FILE}"])


def test_an_id_given_twice_by_mistake_joins_nothing(match):
    matched = match("sku,title,image\nA,Mug,mug.jpg\nA,Cap,cap.jpg\n,Bag,bag.jpg\nA,Mug,mug2.jpg", "sku")
    assert matched.files == [("A", "mug.jpg")]
    assert matched.problems == [
        "c.csv, line 3: the id 'A' is already on line 2",
        "c.csv, line 4: the id is blank",
        "c.csv, line 5: the id 'A' is already on line 2",
    ]


def test_a_row_without_a_file_does_not_take_its_id(match):
    matched = match("sku,title,image\nA,Old,\nA,Mug,mug.jpg\nB,Old,\nC,Bag,bag.jpg\nB,Cap,cap.jpg", "sku")
    assert matched.column("title") == ["Mug", "Bag", "Cap"]
    assert (matched.problems, matched.without_picture) == ([], ["c.csv, line 4"])


def test_the_rows_below_a_bad_first_row_do_not_blank_its_product(match):
    matched = match("sku,title,image\nA,Mug, big,mug.jpg\nA,,mug2.jpg\nB,Cap,cap.jpg", "sku")
    assert matched.files == [("B", "cap.jpg")]
    assert matched.problems[1] == "c.csv, line 3: it continues line 2, which cannot be used"


def test_a_product_that_lacks_a_row_or_a_file_is_not_complete(match):
    text = "sku,title,image\nA,Mug,mug.jpg\nA,,mug2.jpg,x\nB,Cap,cap.jpg\nB,,gone.jpg\nC,Bag,bag.jpg"
    assert [each.is_complete for each in match(text, "sku").listings] == [False, False, True]


def test_only_rows_with_ids_may_share_a_file(match):
    text = "code,image\nA,mug.jpg\nB,mug.jpg"
    assert match(text, "code").files == [("A", "mug.jpg"), ("B", "mug.jpg")]
    assert match(text).problems == [
        "c.csv, line 3: this file is already on line 2, and only rows with ids can share one"
    ]


def test_problems_past_the_limit_are_counted(match, monkeypatch):
    monkeypatch.setattr(products, "MAX_LISTED_PROBLEMS", 2)
    problems = match("id\nmug\n" + "mug\n" * 5).problems
    assert problems[1:] == [
        "c.csv, line 4: this file is already on line 2, and only rows with ids can share one",
        "c.csv, line 5: 3 more problems from here on are not listed",
    ]


@pytest.mark.parametrize("seed", range(10))
def test_every_layout_of_a_shop_gives_the_same_products(match, seed):
    choose = random.Random(seed)
    shop = {
        f"P{n}": [f"{n}-{k}.jpg" for k in range(choose.randint(1, 4))] for n in choose.sample(range(99), 30)
    }
    files = [file for photos in shop.values() for file in photos]
    present = set(choose.sample(files, len(files) * 3 // 4))
    expected = [(sku, *kept) for sku, photos in shop.items() if (kept := [p for p in photos if p in present])]
    layouts = [
        ["sku,title,images", *(f"{sku},{sku},{'|'.join(photos)}" for sku, photos in shop.items())],
        ["sku,title,img1,img2,img3,img4", *(",".join([sku, sku, *photos]) for sku, photos in shop.items())],
        [
            "sku,title,image",
            *(f"{sku},{'' if k else sku},{p}" for sku in shop for k, p in enumerate(shop[sku])),
        ],
    ]
    for lines in layouts:
        matched = match("\n".join(lines), "sku", files=present)
        assert (matched.files, matched.column("title")) == (expected, [each[0] for each in expected])
        assert len(matched.problems) == sum(len(shop[sku]) - len(kept) for sku, *kept in expected)
        assert len(matched.without_picture) == len(shop) - len(expected)


def test_vectors_take_one_listing_for_each_row(save, tmp_path):
    catalogue = Catalogue(Metadata(save("id,path,n\n007,a.jpg,1\nb,,2"), "id"), {}, needs_paths=False)
    assert list(catalogue.for_vectors()) == [
        Listing("007", {"id": "007", "n": 1}, (str(tmp_path / "a.jpg"),)),
        Listing("b", {"id": "b", "n": 2}, ()),
    ]
    assert (len(catalogue), catalogue.has_id("007"), catalogue.has_id("7")) == (2, True, False)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1\na,2\na,3", r"line 3: the id 'a' is already on line 2 \(and 1 more"),
        ("a,1\n,2", "line 3: the id is blank"),
        ("a,1\nb,2,3", "line 3: 3 values"),
    ],
)
def test_vectors_need_every_row(save, rows, message):
    catalogue = Catalogue(Metadata(save(f"id,n\n{rows}"), "id"), {}, needs_paths=False)
    with pytest.raises(InputError, match=message):
        next(catalogue.for_vectors())
