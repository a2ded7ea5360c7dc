"""A user's price file, checked as the scaler will read it."""

import math
import os
from pathlib import Path

from eks_spot.files import read_text, reading
from eks_spot.model.errors import BadInput
from eks_spot.price_file import read_prices

_CONFIG_MAP_BYTES = 2**20


def checked_price_text(price_file: object) -> str:
    if not isinstance(price_file, str | os.PathLike) or not price_file:
        raise BadInput(f"price_file is {price_file!r:.80}; give the path of a CSV file, as a plain string or Path")
    path = Path(price_file).absolute()
    with reading("price_file"):
        with reading(path):
            text = read_text(path)
        if (size := len(text.encode())) > _CONFIG_MAP_BYTES:
            raise BadInput(
                f"{path} holds {size:,} bytes, and a ConfigMap at most {_CONFIG_MAP_BYTES:,}; "
                "keep only the newest row of each type and zone that your groups use"
            )
        prices = read_prices(path, math.inf)
        if not prices.spot and not prices.on_demand:
            raise BadInput(f"{path} has a header and no prices; add rows, or leave price_file out")
    return text
