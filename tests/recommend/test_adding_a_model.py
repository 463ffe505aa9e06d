import re
from pathlib import Path

import rxlucid
from rxlucid.recommend.models import MODELS
from tests.recommend.toy import answer, drugs_of, toy_patients


def test_the_documented_model_works(monkeypatch, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "adding-a-model.md").read_text()
    defined = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], defined)
    monkeypatch.setitem(MODELS, "perceptron", defined["Perceptron"])
    rxlucid.train(toy_patients(400), tmp_path / "model", model="perceptron", epochs=15)
    assert drugs_of(answer(rxlucid.load(tmp_path / "model"), ["E11.9"])) == {"metformin"}
