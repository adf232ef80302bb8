"""The exports of Shopify, WooCommerce and Magento, and Google Merchant's feeds."""

from pathlib import Path

import pytest
from helpers import counts, everything, picture

import hvdb
from hvdb.errors import InputError

FILES = [f"{name}.jpg" for name in ("red", "blue", "green", "label", "cap")]
URL = "https://shop.example/files"
SHOPIFY_ROWS = f"""
tee,Tee,Acme,"summer, sale",Color,Red,TEE-R,10.00,15.00,{URL}/red.jpg?v=1,1,{URL}/red.jpg?v=2
tee,,,,,Blue,TEE-B,12.00,,{URL}/green.jpg?v=1,2,{URL}/blue.jpg?v=1
tee,,,,,Green,TEE-G,14.00,,{URL}/blue.jpg?v=1,3,{URL}/green.jpg?v=1
tee,,,,,,,,,{URL}/label.jpg?v=1,4,
cap,Cap,Other,sale,Size,S,CAP-S,8.00,,{URL}/cap.jpg?v=1,1,
cap,,,,,M,CAP-M,9.00,,,,
"""
SHOPIFY = (
    "Handle,Title,Vendor,Tags,Option1 Name,Option1 Value,Variant SKU,Variant Price,Variant Compare At Price,"
    "Image Src,Image Position,Variant Image" + SHOPIFY_ROWS
)
NEWER_SHOPIFY = (
    "URL handle,Title,Vendor,Tags,Option1 name,Option1 value,SKU,Price,Compare-at price,"
    "Product image URL,Image position,Variant image URL" + SHOPIFY_ROWS
)
VARIANTS = [
    ("TEE-R", "red.jpg", "label.jpg"),
    ("TEE-B", "blue.jpg", "label.jpg"),
    ("TEE-G", "green.jpg", "label.jpg"),
    ("CAP-S", "cap.jpg"),
    ("CAP-M", "cap.jpg"),
]


@pytest.mark.parametrize(
    ("text", "id_column", "former_price"),
    [(SHOPIFY, "Variant SKU", "variant compare at price"), (NEWER_SHOPIFY, "SKU", "compare-at price")],
)
def test_a_variant_has_its_own_photo_and_its_products_columns(match, text, id_column, former_price):
    matched = match(text, id_column, files=FILES)
    assert (matched.files, matched.problems, matched.without_picture) == (VARIANTS, [], [])
    assert matched.column("vendor") == ["Acme"] * 3 + ["Other"] * 2
    assert matched.column("tags")[2] == ["summer", "sale"]
    assert matched.column(former_price) == [15, None, None, None, None]


def test_variants_that_were_sorted_apart_find_their_product(match):
    header, *rows = SHOPIFY.replace("tee,Tee", "TEE,Tee").splitlines()
    matched = match("\n".join([header, *rows[1::2], *rows[::2]]), "Variant SKU", files=FILES)
    assert sorted(matched.files) == sorted(VARIANTS)
    assert sorted(matched.column("title")) == ["Cap"] * 2 + ["Tee"] * 3


def test_a_bad_row_of_a_product_blanks_none_of_its_variants(match):
    matched = match(SHOPIFY.replace("tee,Tee,", "tee,Tee, plain,"), "Variant SKU", files=FILES)
    assert matched.files == VARIANTS[3:]
    assert "c.csv, line 3: it belongs with line 2, which cannot be used" in matched.problems
    assert all(matched.catalogue.has_id(sku) for sku, *_ in VARIANTS), "or they would be pruned"


def test_a_variant_whose_product_is_missing_is_reported(match):
    matched = match(SHOPIFY.replace("cap,,", "kap,,"), "Variant SKU", files=FILES)
    assert matched.problems == ["c.csv, line 7: no usable row with its handle has a title"]


def test_without_ids_each_photo_has_the_columns_of_the_variants_that_it_shows(match):
    matched = match(SHOPIFY, files=FILES)
    shown = {
        files[1:]: value for files, value in zip(matched.files, matched.column("option1 value"), strict=True)
    }
    assert shown == {
        ("red.jpg",): "Red",
        ("green.jpg",): "Green",
        ("blue.jpg",): "Blue",
        ("label.jpg",): ["Red", "Blue", "Green"],
        ("cap.jpg",): ["S", "M"],
    }
    assert (matched.column("vendor"), matched.problems) == (["Acme"] * 4 + ["Other"], [])


def test_a_product_is_found_by_any_of_its_variants(photos, save):
    Path("img").mkdir()
    for seed, name in enumerate(FILES):
        picture(seed).save(f"img/{name}")
    shop = hvdb.Metadata(save(SHOPIFY), "Handle")
    assert counts(photos.ingest("img", metadata=shop)) == {"added": 2}
    assert counts(photos.ingest("img", metadata=shop)) == {"unchanged": 2}
    photos.export(vectors="all.npy", metadata="all.csv")
    photos.ingest_vectors("all.npy", hvdb.Metadata("all.csv", "id"))
    expected = {"option1 value=Blue": ["tee"], "variant price>12": ["tee"], "variant sku=CAP-M": ["cap"]}
    assert {where: list(everything(photos, where)) for where in expected} == expected
    assert photos.get("tee").payload["title"] == "Tee"


@pytest.mark.parametrize(("id_column", "second_title"), [("style", "Mug"), ("item_group_id", "Mug in blue")])
def test_rows_that_differ_as_variants_do_are_one_product(match, id_column, second_title):
    text = f"{id_column},title,color,price,image\nA,Mug,red,5,mug.jpg\nA,{second_title},blue,5,mug2.jpg"
    matched = match(text, id_column)
    assert (matched.files, matched.problems) == ([("A", "mug.jpg", "mug2.jpg")], [])
    assert (matched.column("color"), matched.column("price")) == ([["red", "blue"]], [5])


def test_woocommerce_escapes_commas_and_its_variations_name_their_parent(match):
    text = rf"""ID,Type,SKU,Name,Regular price,Categories,Images,Parent
11,variation,tee-red,Tee - Red,10,,{URL}/red.jpg,tee
10,variable,tee,Tee,,"Tops, Sale",{URL}/label.jpg,
14,simple,cap,Cap,8,"Hats\, caps",{URL}/cap.jpg,
13,variation,tee-green,Tee - Green,12,,,id:10
"""
    matched = match(text, "SKU", files=FILES)
    assert matched.files[::3] == [("tee-red", "red.jpg"), ("tee-green", "label.jpg")]
    assert matched.column("categories") == [["Tops", "Sale"]] * 2 + [["Hats, caps"], ["Tops", "Sale"]]
    assert match(text, files=FILES).problems == []


OPTIONS = f"""Handle,Title,Type,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant SKU,Image Src
tee,Tee,Top,Color,Red,Type,Slim,T1,{URL}/red.jpg
tee,,,,"Black, White",,Slim,T2,
shoe,Shoe,,Size,9,Color,Blue,S1,{URL}/blue.jpg
cap,Cap,,Title,Default Title,,,C1,{URL}/cap.jpg
"""


@pytest.mark.parametrize(
    ("id_column", "colors"),
    [
        ("Handle", [["Red", "Black, White"], "Blue", None]),
        (None, [["Red", "Black, White"], "Blue", None]),
        ("Variant SKU", ["Red", "Black, White", "Blue", None]),
    ],
)
def test_shopifys_options_are_columns_under_their_names(match, id_column, colors):
    matched = match(OPTIONS, id_column, files=FILES)
    assert (matched.column("color"), matched.column("size")[-2]) == (colors, 9)
    assert (matched.column("type")[0], matched.column("option type")[0]) == ("Top", "Slim")
    assert (matched.column("title")[-1], "option title" in matched.catalogue.kinds) == ("Cap", False)


ATTRIBUTES = f"""Type,SKU,Images,Parent,Attribute 1 name,Attribute 1 value(s),\
Attribute 2 name,Attribute 2 value(s)
variable,tee,{URL}/label.jpg,,Color,"Red, Blue",Size,"S, M"
variation,tee-red,,tee,Size,,Color,Red
"""


def test_woocommerces_attributes_are_columns_and_a_blank_one_is_any_of_the_parents(match):
    matched = match(ATTRIBUTES, "SKU", files=FILES)
    assert (matched.column("color"), matched.column("size")) == ([["Red", "Blue"], "Red"], [["S", "M"]] * 2)


def test_a_blank_sku_is_reported_as_that(match, photos, save, caplog):
    matched = match(ATTRIBUTES.replace("tee-red", ""), "SKU", files=FILES)
    assert (matched.problems, matched.without_picture) == (["c.csv, line 3: the id is blank"], [])
    Path("img").mkdir()
    for seed, name in enumerate(["red.jpg", "cap.jpg"]):
        picture(seed).save(f"img/{name}")
    report = photos.ingest("img", metadata=hvdb.Metadata(save(OPTIONS.replace("C1", "")), "Variant SKU"))
    assert [each.reason for each in report.failed] == ["c.csv, line 5: the id is blank"]
    assert "Files that have no usable row in the catalogue: 1" in caplog.text


def test_magentos_store_views_are_no_products(match):
    text = """sku,store_view_code,name,price,small_image,Base Image,additional_images,additional_attributes
TEE,,Tee,10.000000,/red.jpg,/red.jpg,"/red.jpg,/label.jpg","color=Red,care=Wash, then dry,fabric=Wool|Silk"
TEE,de,T-Shirt,11.000000,no_selection,/blue.jpg,,color=Rot
CAP,de,Kappe,,no_selection,/cap.jpg,,
CAP,,Cap,8.000000,no_selection,no_selection,/cap.jpg,
"""
    matched = match(text, "sku", files=FILES)
    assert matched.files == [("TEE", "red.jpg", "label.jpg", "blue.jpg"), ("CAP", "cap.jpg")]
    expected = {"name": "Tee", "name.de": "T-Shirt", "price": 10, "price.de": 11, "color.de": "Rot"}
    expected |= {"color": "Red", "care": "Wash, then dry", "fabric": ["Wool", "Silk"]}
    assert expected.items() <= matched.listings[0].columns.items()
    assert (matched.column("name"), matched.problems) == (["Tee", "Cap"], [])
    assert matched.column("additional_attributes")[0] == [
        "color=Red",
        "care=Wash, then dry",
        "fabric=Wool|Silk",
    ]


MERCHANT_COLUMNS, SHOPIFY_COLUMNS = "image_link,id,title", "Image Src,Handle,Variant SKU"
METAFIELD = "color (product.metafields.shopify.color-pattern)"


@pytest.mark.parametrize(
    ("columns", "name", "cell", "value"),
    [
        (MERCHANT_COLUMNS, "color", "Red/Black", ["Red", "Black"]),
        (MERCHANT_COLUMNS, "color", "N/A", "N/A"),
        (MERCHANT_COLUMNS, "size", "S/M", "S/M"),
        (MERCHANT_COLUMNS, "product_type", "Home > Hats, caps", "Home > Hats, caps"),
        (SHOPIFY_COLUMNS, METAFIELD, "red; navy-blue", ["red", "navy-blue"]),
        (SHOPIFY_COLUMNS, "care (product.metafields.custom.care)", "Wash cold; dry", "Wash cold; dry"),
        ("Images,Type,Parent", "categories", "A > B > C, Sale", ["A > B > C", "Sale", "A", "A > B"]),
        ("base_image,sku,store_view_code", "categories", "A/B,A/C", ["A/B", "A/C", "A"]),
        ("base_image,sku,store_view_code", "configurable_variations", "sku=a,size=S", ["sku=a,size=S"]),
        ("image,id,title", "color", "Red/Black", "Red/Black"),
    ],
)
def test_a_shops_own_notation_for_several_values_is_a_list(match, columns, name, cell, value):
    text = f'{columns},{name}\n{URL}/red.jpg,a,,"{cell}"'
    assert match(text, files=FILES).column(name) == [value]
    assert match(text, files=FILES, list_columns="").column(name) == [cell]


FIELDS = f"""<title>Thé &amp; co</title><g:id>A1</g:id><g:image_link>{URL}/red.jpg</g:image_link>
<g:additional_image_link>{URL}/blue.jpg</g:additional_image_link>
<g:additional_image_link><![CDATA[ {URL}/green.jpg ]]></g:additional_image_link>
<g:price>15.50 USD</g:price><g:shipping><g:country>US</g:country></g:shipping>"""
NAMESPACE = 'xmlns:g="http://base.google.com/ns/1.0"'
RSS = f"<rss {NAMESPACE}><channel><title>Shop</title>\n<item>{FIELDS}</item></channel></rss>"
FEEDS = {
    "feed.tsv": "id\ttitle\timage_link\tadditional_image_link\tadditional_image_link\t"
    "price\tshipping.country\n"
    f"A1\tThé & co\t{URL}/red.jpg\t{URL}/blue.jpg\t{URL}/green.jpg\t15.50 USD\tUS",
    "commas.txt": "id\ttitle\timage link\tadditional image link\tprice\tshipping.country\n"
    f"A1\tThé & co\t{URL}/red.jpg\t{URL}/blue.jpg,{URL}/green.jpg\t15.50 USD\tUS",
    "rss.xml": RSS,
    "atom.xml": f"<feed {NAMESPACE}><entry>{FIELDS}<id>tag:shop.example,1</id></entry></feed>",
    "feed.php": f'\n\n<?xml version="1.0"?>{RSS}',
    "latin.xml": f'<?xml version="1.0" encoding="ISO-8859-1"?>{RSS}'.encode("latin-1"),
    "utf-16.xml": RSS.encode("utf-16"),
}


@pytest.mark.parametrize("name", FEEDS)
def test_a_merchant_feed_reads_the_same_in_each_form(match, name):
    matched = match(FEEDS[name], "id", name=name, files=FILES)
    assert (matched.files, matched.problems) == ([("A1", "red.jpg", "blue.jpg", "green.jpg")], [])
    expected = {"title": "Thé & co", "price": 15.5, "shipping.country": "US"}
    assert expected.items() <= matched.listings[0].columns.items()


@pytest.mark.parametrize(
    "html",
    [
        "<p>Very <b>nice</b> cap</p>",
        "<p>Very</p><img src='a'/><ul><li>nice</li><li>cap</li></ul>",
        "Very<br/>n<i>ice</i> cap",
        "<strong>Very nice cap</strong>",
    ],
)
def test_html_in_a_feeds_field_is_its_text(match, html):
    text = RSS.replace("</item>", f"<g:description>{html}</g:description></item>")
    assert match(text, "id", name="feed.xml", files=FILES).column("description") == ["Very nice cap"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE rss [<!ENTITY a "b">]>' + RSS.replace("&amp;", "&a;"), "entity 'a'"),
        ('<!DOCTYPE rss [<!ENTITY a SYSTEM "other.txt">]>' + RSS.replace("&amp;", "&a;"), "entity 'a'"),
        ('<!DOCTYPE rss SYSTEM "other.dtd">' + RSS.replace("&amp;", "&a;"), "entity 'a'"),
        (RSS.replace("&amp;", "&"), "not well-formed.*line 2"),
        (RSS[:-9], "cannot be read as XML"),
        ("<shop><product/></shop>", "has no <item> or <entry>"),
    ],
)
def test_xml_that_is_no_plain_feed_is_refused(match, text, message):
    with pytest.raises(InputError, match=message):
        match(text, "id", name="feed.xml", files=FILES)
