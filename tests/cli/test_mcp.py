"""`hvdb mcp`, through the SDK's own client."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters

from hvdb_cli.assistant import make_server


def test_an_assistant_searches_looks_and_counts(demo, demo_photos):
    cat = str(demo_photos / "cat-blue.jpg")

    async def converse():
        program = StdioServerParameters(
            command=sys.executable, args=["-m", "hvdb_cli", "mcp"], env=dict(os.environ)
        )
        async with Client(program) as client:
            tools = (await client.list_tools()).tools
            calls = [
                ("search", {"text": "a cat", "k": 2}),
                ("search", {"id": cat, "alike_in": "colour", "k": 1}),
                ("search", {"id": cat, "prompts": ["a blue object", "a red object"], "k": 1}),
                ("search", {"id": cat, "but": "red", "k": 1}),
                ("look", {"id": cat}),
                ("values", {"column": "width"}),
                ("overview", {}),
            ]
            return tools, [(await client.call_tool(*call)).content for call in calls]

    tools, (by_text, by_word, by_prompts, but, look, values, overview) = asyncio.run(converse())
    assert {tool.name for tool in tools if tool.annotations.read_only_hint} == {
        "search",
        "look",
        "values",
        "overview",
    }
    assert [each.type for each in by_text] == ["text", "text", "image", "text", "image"]
    assert sum(len(each.model_dump_json()) for each in by_text) < 30_000
    firsts = [
        os.path.basename(json.loads(answer[1].text)["id"]) for answer in (by_text, by_word, by_prompts, but)
    ]
    assert firsts[0].startswith("cat")
    assert [name.partition("-")[2] for name in firsts[1:]] == ["blue.jpg", "blue.jpg", "red.jpg"]
    assert (json.loads(look[0].text)["id"], look[1].mime_type) == (cat, "image/jpeg")
    assert json.loads(values[0].text)["values"] == [[320, 48]]
    assert ["animal", 6] in [group[:2] for group in json.loads(overview[0].text)["groups"]]


def test_no_argument_is_a_path_and_an_empty_answer_says_so(demo, demo_photos, tmp_path):
    demo.export_notion("colors", tmp_path / "x.notion")
    outside = tmp_path / "outside.jpg"
    outside.write_bytes((demo_photos / "cat-red.jpg").read_bytes())

    async def converse():
        async with Client(make_server(demo)) as client:
            calls = [
                ("look", {"id": str(outside)}),
                ("search", {"id": str(outside)}),
                ("search", {"text": "a cat", "alike_in": str(tmp_path / "x.notion")}),
                ("search", {"text": str(tmp_path / "missing.jpg"), "but": str(tmp_path / "missing.jpg")}),
                ("search", {"text": "a cat", "where": ["width>9999"]}),
            ]
            return [await client.call_tool(*call) for call in calls]

    answers = asyncio.run(converse())
    assert [answer.is_error for answer in answers] == [True, True, True, False, False]
    assert "No asset has the id" in answers[0].content[0].text
    assert answers[-1].content[0].text.startswith("Nothing matches.")


def test_an_unknown_argument_is_refused(demo):
    async def converse():
        async with Client(make_server(demo)) as client:
            return await client.call_tool("search", {"text": "a cat", "color": "red"})

    answer = asyncio.run(converse())
    assert answer.is_error and "no argument 'color'" in answer.content[0].text
