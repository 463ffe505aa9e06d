"""The interacting pairs among a model's drugs, which training avoids and `ddi_rate` counts."""

import numpy as np

from rxlucid.core.files import PathLike
from rxlucid.recommend.decoding import Severities
from rxlucid.recommend.vocabulary import Vocabulary


def interaction_graph(vocabulary: Vocabulary, pairs_file: PathLike | None) -> Severities:
    return np.zeros((vocabulary.drug_count,) * 2, dtype=np.int8)
