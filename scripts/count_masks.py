"""Lists what masking hides in a folder of logs: python scripts/count_masks.py FOLDER

It prints each distinct value with the text before it, so that a reader can judge which are no secrets.
"""

import sys
from collections import Counter

from viewer.cli.reading import read_once
from viewer.model.blocks import Block
from viewer.model.search import texts_of
from viewer.render.secrets import masks_for
from viewer.secrets.recognise import secrets_in
from viewer.secrets.sightings import strings_in


def text_of(block: Block) -> str:
    written = [] if block.diffs else [value for _, value in strings_in(block.args) if value != block.target]
    return "\n".join([texts_of(block).text, *written])


def main(folder: str) -> None:
    counts, contexts, blocks, lines = Counter[str](), dict[str, str](), 0, 0
    with read_once([folder], None) as store:
        for session in store.sessions.latest():
            known = masks_for(store, session.id).known
            for text in map(text_of, store.blocks.each(session.id)):
                blocks, lines = blocks + 1, lines + text.count("\n") + 1
                for start, end in {one[:2] for one in (*secrets_in(text), *known.find(text))}:
                    counts[text[start:end]] += 1
                    contexts.setdefault(text[start:end], text[max(0, start - 40) : start].rpartition("\n")[2])
    for value, count in counts.most_common():
        print(f"{count:5}  {contexts[value]!r:44} {value[:60]!r}")
    print(f"{counts.total():,} masks of {len(counts):,} values in {blocks:,} blocks of {lines:,} lines")


if __name__ == "__main__":
    main(sys.argv[1])
