"""Small exports written by tests, and views of what was read from them."""

from helpers import links_of


def write_tables(folder, tables, name="{}.csv"):
    for table, text in tables.items():
        path = folder / name.format(table)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folder


def hours_of(records, *kinds):
    """{(stay, concept id): hour} for these kinds."""
    return {key: it[0] for key, it in links_of(records).items() if key[1].split(":")[0] in kinds}


def priorities_of(records):
    return {key: it[2] for key, it in links_of(records).items() if key[1].startswith("diag:")}


def reasons_of(records):
    """{why: rows} of what was left out."""
    reasons = {}
    for (_, _, why), count in records.left_out.items():
        reasons[why] = reasons.get(why, 0) + count
    return reasons
