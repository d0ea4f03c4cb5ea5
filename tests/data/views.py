"""Interactions as plain Python values, to compare with what a test wrote."""

from recunc_core.arrays import entry_rows


def pairs(data):
    users, items = data.user_ids[entry_rows(data.matrix)], data.item_ids[data.matrix.indices]
    return list(zip(users, items, strict=True))


def ratings(data):
    return dict(zip(pairs(data), data.ratings.tolist(), strict=True))


def titles(data):
    return dict(zip(data.item_ids, data.item_names, strict=True))
