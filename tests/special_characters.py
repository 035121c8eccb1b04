"""A CSV fixture whose column names and categories are markup, formulas or code if unescaped."""

import numpy as np
import pandas as pd

MARKUP = "**a** $x$ <b>y</b> ![i](x)"
FORMULA = "=1+1"
CHINESE = "价格"
CODE = '\'"""{x}\\ </script><img src=x> :smile: %{y}'


def make_special_characters_csv():
    rng = np.random.default_rng(0)
    row_count = 120
    signal = rng.normal(size=row_count).round(3)
    frame = pd.DataFrame(
        {
            CHINESE: signal,
            FORMULA: rng.choice([MARKUP, FORMULA, CHINESE], row_count),
            CODE: rng.normal(size=row_count).round(3),
            MARKUP: np.where(signal + rng.normal(size=row_count) > 0, MARKUP, FORMULA),
        }
    )
    return frame.to_csv(index=False).encode()
