"""The interacting pairs among a model's drugs, which training avoids and `ddi_rate` counts."""

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.drugs.alerts import Severity
from rxlucid.drugs.screen import Screen
from rxlucid.recommend.decoding import Severities
from rxlucid.recommend.vocabulary import Vocabulary


def interaction_graph(vocabulary: Vocabulary, pairs_file: PathLike | None) -> Severities:
    """Every pair of `pairs_file`; without one, the major and contraindicated pairs that `check` knows."""
    if pairs_file is None:
        return Screen(min_severity=Severity.MAJOR).severity_matrix(vocabulary.drugs)
    graph = Screen(pairs=pairs_file, only_pairs=True).severity_matrix(vocabulary.drugs)
    if not graph.any():
        fix = f"Name them as the cohort does, such as {vocabulary.drugs[0]!r}."
        raise InputError("none of its pairs is between two of the cohort's drugs", file=pairs_file, fix=fix)
    return graph
