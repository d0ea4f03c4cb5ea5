"""Interactions as plain arrays, for storing."""

import json
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import Arrays, Matrix
from recunc_core.data.interactions import Interactions

LABELS = ("user_ids", "item_ids", "titles", "genres", "filtered_users")


def pack_labels(data: Interactions) -> Arrays:
    """As JSON bytes: numpy's own strings would pad every title to the longest."""
    present = {name: text for name in LABELS if (text := getattr(data, name)) is not None}
    return {
        name: np.frombuffer(json.dumps(text.tolist()).encode(), dtype=np.uint8)
        for name, text in present.items()
    }


def pack_pairs(data: Interactions) -> Arrays:
    arrays = {"indptr": data.matrix.indptr, "indices": data.matrix.indices}
    arrays |= {"ratings": data.ratings, "times": data.times}
    return {name: values for name, values in arrays.items() if values is not None}


def unpack_labels(labels: Arrays) -> dict[str, Any]:
    return {
        name: pd.Index(json.loads(text.tobytes()), dtype="str") for name, text in labels.items()
    }


def unpack_interactions(pairs: Arrays, labels: Arrays, **fields: Any) -> Interactions:
    text = unpack_labels(labels)
    ones = np.ones(len(pairs["indices"]), dtype=np.float32)
    shape = len(text["user_ids"]), len(text["item_ids"])
    matrix = Matrix((ones, pairs["indices"], pairs["indptr"]), shape=shape)
    return Interactions(
        matrix=matrix, ratings=pairs.get("ratings"), times=pairs.get("times"), **text, **fields
    )
