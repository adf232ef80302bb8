"""People, favourites and keywords."""

import json
import os
from pathlib import Path

from helpers import everything, picture
from media.makers import bag, exif, facts_of, xmp

NAMESPACES = """xmlns:mwg="http://www.metadataworkinggroup.com/schemas/regions/"
 xmlns:MP="http://ns.microsoft.com/photo/1.2/" xmlns:RI="http://ns.microsoft.com/photo/1.2/t/RegionInfo#"
 xmlns:Reg="http://ns.microsoft.com/photo/1.2/t/Region#" xmlns:iptc="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"
"""
REGIONS = bag(
    "mwg:RegionList",
    '<rdf:Description mwg:Name="Alex Example" mwg:Type="Face"/>',
    "<mwg:Name>Zoë</mwg:Name><mwg:Type>Face</mwg:Type>",
    "<mwg:Name>Rex</mwg:Name><mwg:Type>Pet</mwg:Type>",
)
RECTANGLES = bag("RI:Regions", "<Reg:PersonDisplayName>Alex Example</Reg:PersonDisplayName>")
PACKETS = {
    "mwg": f"<mwg:Regions>{REGIONS}</mwg:Regions>",
    "microsoft": f"<MP:RegionInfo>{RECTANGLES}</MP:RegionInfo>",
    "iptc": bag("iptc:PersonInImage", "Alex Example"),
    "nobody": "",
    "takeout": bag("iptc:PersonInImage", "Zoë"),
}


def test_people_and_favourites_can_be_filtered(quick):
    os.mkdir("a")
    for seed, (name, elements) in enumerate(PACKETS.items()):
        picture(seed).save(f"a/{name}.jpg", xmp=xmp(NAMESPACES, elements))
    Path("a/takeout.jpg.json").write_text(
        json.dumps({"people": [{"name": "Alex Example"}], "favorited": True})
    )
    quick.ingest("a")
    expected = {
        "person=Alex Example": {"mwg", "microsoft", "iptc", "takeout"},
        "person=zoe": {"mwg", "takeout"},
        "person=Rex": set(),
        "person=": {"nobody"},
        "favourite=true": {"takeout"},
        "favourite=false": PACKETS.keys() - {"takeout"},
    }
    assert {where: {Path(key).stem for key in everything(quick, where)} for where in expected} == expected
    assert quick.get("a/takeout.jpg").payload["_hvdb"]["person"] == ["Zoë", "Alex Example"]


def test_digikams_tags_of_people_name_them(tmp_path):
    people = ("People/Anna Rossi", "People/Family", "People/Family/Zoë", "Personen/Jan")
    tags = bag("digiKam:TagsList", *people, "People", "People/Unknown", "Places/Rome")
    picture(1).save(tmp_path / "a.jpg", xmp=xmp('xmlns:digiKam="http://www.digikam.org/ns/1.0/"', tags))
    assert facts_of(tmp_path).person == ("Anna Rossi", "Zoë", "Jan")


def test_keywords_are_joined_without_automatic_ones(tmp_path):
    own = xmp(elements=bag("dc:subject", "sea"))
    picture(1).save(tmp_path / "a.jpg", xmp=own, exif=exif(XPKeywords="boat;sea".encode("utf-16-le")))
    plain = bag("dc:subject", "darktable", "format", "jpg", "darktable|exported", "sun")
    paths = bag("lr:hierarchicalSubject", "darktable|format|jpg", "Print|format")
    (tmp_path / "a.jpg.xmp").write_bytes(xmp(elements=plain + paths))
    assert facts_of(tmp_path).keywords == ("sun", "Print", "format", "sea", "boat")
