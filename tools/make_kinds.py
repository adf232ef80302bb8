"""Write hvdb/notions/vocabulary/kinds.txt from kinds.toml and WordNet 3.0. It needs the package wordfreq.

python tools/make_kinds.py /usr/share/wordnet
"""

import sys
import tomllib
from collections import defaultdict
from pathlib import Path

from wordfreq import zipf_frequency

HERE = Path(__file__).parent
TARGET = HERE.parent / "hvdb/notions/vocabulary/kinds.txt"
LEAST_ZIPF = 2.0  # one word in ten million
HEADING = "# Kinds of things, made by tools/make_kinds.py. WORDNET_LICENSE covers what comes from WordNet."


class WordNet:
    def __init__(self, folder):
        self.words, self.kinds, self.senses = {}, defaultdict(list), {}
        for fields in entries(folder / "data.noun"):
            synset, count = fields[0], int(fields[3], 16)
            self.words[synset] = fields[4 : 4 + 2 * count : 2]
            self.kinds[synset] = [fields[at + 1] for at, mark in enumerate(fields) if mark == "~"]
        for fields in entries(folder / "index.noun"):
            self.senses[fields[0]] = fields[-int(fields[2]) :]

    def find(self, root):
        word, number = root.rstrip("*").split("#")
        return self.senses[word][int(number) - 1]

    def common_name(self, synset, takes_phrases):
        """A synset's usual word comes first. A word's frequency is mostly that of its first sense."""
        word = self.words[synset][0]
        if "_" in word:  # "Old World vulture" is a biologist's class, and nobody's name for a bird
            return word.replace("_", " ") if takes_phrases and "_world_" not in word.lower() else None
        is_common = self.senses[word.lower()][0] == synset and zipf_frequency(word, "en") >= LEAST_ZIPF
        return word if is_common and "-" not in word else None


def entries(file):
    lines = file.read_text().splitlines()
    return (line.partition(" | ")[0].split() for line in lines if not line.startswith(" "))


def branches(wordnet, plan):
    items = {branch: list(filter(None, text.split(", "))) for branch, text in plan["branches"].items()}
    written = [item for each in items.values() for item in each]
    claimed = {wordnet.find(item) for item in written if "#" in item}
    taken = {item[1:].lower() for item in written if item.startswith("+")}
    taken |= {branch.rpartition(" > ")[2] for branch in items} | set(plan["left_out"].lower().split(", "))

    def below(synset, branch, names, takes_phrases):
        for kind in wordnet.kinds[synset]:
            if kind in claimed:
                continue
            claimed.add(kind)
            wanted = (word.replace("_", " ").lower() for word in wordnet.words[kind])
            name = next((names.pop(word) for word in wanted if word in names), None)
            common = wordnet.common_name(kind, takes_phrases)
            if not name and common and common.lower() not in taken:
                name = common
                taken.add(common.lower())
            if name:
                yield f"{branch} > {name}"
            yield from below(kind, f"{branch} > {name}" if name else branch, names, takes_phrases)

    for branch, its_items in items.items():
        yield branch
        names = {item[1:].lower(): item[1:] for item in its_items if item.startswith("+")}
        for root in (item for item in its_items if "#" in item):
            yield from below(wordnet.find(root), branch, names, root.endswith("*"))
        yield from (f"{branch} > {name}" for name in names.values())


if __name__ == "__main__":
    lines = branches(WordNet(Path(sys.argv[1])), tomllib.loads((HERE / "kinds.toml").read_text()))
    TARGET.write_text("\n".join([HEADING, *lines]) + "\n")
