"""Interactions and events as plain arrays, for storing."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import Arrays, Matrix
from recunc_core.data.events import COLUMNS, Events
from recunc_core.data.interactions import Interactions


def pack_text(texts: "Mapping[str, pd.Index[str] | None]") -> Arrays:
    """As JSON bytes: numpy's own strings would pad every title to the longest."""
    return {
        name: np.frombuffer(json.dumps(text.tolist()).encode(), dtype=np.uint8)
        for name, text in texts.items()
        if text is not None
    }


def unpack_text(arrays: Arrays) -> dict[str, Any]:
    return {
        name: pd.Index(json.loads(text.tobytes()), dtype="str") for name, text in arrays.items()
    }


def pack_pairs(data: Interactions) -> Arrays:
    arrays = {"indptr": data.matrix.indptr, "indices": data.matrix.indices}
    arrays |= {"ratings": data.ratings, "times": data.times}
    return {name: values for name, values in arrays.items() if values is not None}


def unpack_interactions(pairs: Arrays, labels: Arrays, **fields: Any) -> Interactions:
    text = unpack_text(labels)
    ones = np.ones(len(pairs["indices"]), dtype=np.float32)
    shape = len(text["user_ids"]), len(text["item_ids"])
    matrix = Matrix((ones, pairs["indices"], pairs["indptr"]), shape=shape)
    return Interactions(
        matrix=matrix, ratings=pairs.get("ratings"), times=pairs.get("times"), **text, **fields
    )


def pack_events(events: Events) -> Arrays:
    return events.columns | pack_text(events.id_fields() | {"order_ids": events.order_ids})


def unpack_events(arrays: Arrays, **fields: Any) -> Events:
    columns: dict[str, Any] = {name: arrays.pop(name) for name in COLUMNS if name in arrays}
    return Events(**columns, **unpack_text(arrays), **fields)


def pack_table(table: pd.DataFrame) -> Arrays:
    """Columns of text, numbers or truth values."""
    arrays: Arrays = {}
    for name, column in table.items():
        if pd.api.types.is_string_dtype(column):
            codes, texts = pd.factorize(column)
            arrays |= pack_text({f"{name}.text": pd.Index(texts)})
        arrays[str(name)] = (
            codes.astype(np.int32) if f"{name}.text" in arrays else column.to_numpy()
        )
    return arrays


def unpack_table(arrays: Arrays) -> pd.DataFrame:
    texts = unpack_text({name: arrays.pop(name) for name in list(arrays) if name.endswith(".text")})
    columns = {n: texts[f"{n}.text"][v] if f"{n}.text" in texts else v for n, v in arrays.items()}
    return pd.DataFrame(columns)
