import pytest
from hypothesis import given
from hypothesis import strategies as st

from rxlucid.directions.translate.normalise import normalise
from rxlucid.directions.translate.tokens import DRUG_END, Spelling, label_words, learn_spelling, read_source


@given(st.text("ab12 .,-/():%é", max_size=30))
def test_any_label_is_put_together_again(text):
    text = " ".join(text.split())
    written = Spelling(case="lower", thousands=False).write(label_words(text))
    assert written == text or written.replace(",", "") == text.replace(",", "")


@given(st.text(max_size=40))
def test_any_text_can_be_read_and_normalised(text):
    source = read_source(text, text)
    assert len(source.words) == len(source.kinds) == len(source.roles) > 0
    assert isinstance(normalise(text), str)


def test_the_drug_goes_first_and_shorthand_is_spelled_out():
    words = read_source("1 (one) TAB po", "Lasix 20mg").words
    assert words == ("lasix", "20", "mg", DRUG_END, "1", "tablet", "by", "mouth")


@pytest.mark.parametrize("label", ["Take 1,000 mL on Monday. Shake well.", "TAKE 1000 ML", "take 5ml (1-2)"])
def test_a_pharmacys_spelling_is_learned(label):
    words = label_words(label)
    assert learn_spelling([label], words).write(words) == label


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("1 1/2 tabs po bid x7d", "Take 1.5 tablets by mouth twice a day for 7 days."),
        ("two puffs q4h prn", "Use 2 puffs every 4 hours as needed."),
        ("take 1 two times a day", "Take 1 two times a day."),
        ("TAKE ONE TAB PO DAILY", "TAKE 1 TABLET BY MOUTH DAILY."),
        ("Do not take more than 1,000 mg in 24 hours.", "Do not take more than 1,000 mg in 24 hours."),
    ],
)
def test_normalising(text, plain):
    assert normalise(text) == plain == normalise(plain)
