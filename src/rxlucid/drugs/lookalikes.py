"""Known names that look like words that were not understood."""


def look_alikes(words: tuple[str, ...]) -> tuple[str, ...]:
    from rapidfuzz import process

    from rxlucid.drugs.names import _names

    return tuple(hit[0] for word in words for hit in process.extract(word, list(_names()), score_cutoff=80))
