import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rolecast import Annotation, Referent, Role, Sentence, read
from rolecast.postprocessing import PostprocessingConfig, postprocess_sentences
from rolecast.postprocessing.documents import Document
from rolecast.postprocessing.values import add_values


def compute_value(words, prefix="They recorded the sale ", extra=None):
    start = prefix.index(" ") + 1
    target = start, prefix.index(" ", start)
    role = Role("Filler", ((len(prefix), len(prefix) + len(words)),))
    annotation = Annotation("Event", (target,), (role,))
    sentence = Sentence(f"{prefix}{words}.", annotations=[annotation], extra=extra or {})
    (result,) = postprocess_sentences([sentence], PostprocessingConfig(references=False))
    return result.annotations[0].roles[0].value


DATES = {
    "on 3 March 1911": "1911-03-03",
    "on Friday, March 3rd,\n1911": "1911-03-03",
    "on the 3rd of March, 1911, aged 80": "1911-03-03",
    "at 12:15am on Dec. 2, 2017": "2017-12-02",
    "on 2017-12-02": "2017-12-02",
    "on 25/12/2017": "2017-12-25",
    "in late September 2004": "2004-09",
    "in 1994": "1994",
    "as early as 1812": "1812",
    "on Easter Monday, 24 April 1916": "1916-04-24",
    "in 1787–8": "1787/1788",
    "beginning in 1972": "1972",
    "by 1865, the 600th anniversary": "1865",
    "for the years from 1992 to 1997": "1992/1997",
    "during the 1996–97 season": "1996/1997",
    "in the late 19th and early 20th centuries": "1801/2000",
    "at midnight on 31 March 2000": "2000-03-31",
    "in 1982, after 50 years of ownership": "1982",
    "in 1762 and 1763 respectively": "1762 | 1763",
    "in AD 79": "0079",
    "from 1990 to 1995": "1990/1995",
    "between 1990 and 1995": "1990/1995",
    "in 1914–18": "1914/1918",
    "on May 3-5, 1911": "1911-05-03/1911-05-05",
    "from 3 to 5 May 1911": "1911-05-03/1911-05-05",
    "from March to May 1911": "1911-03/1911-05",
    "in the 1990s": "1990/1999",
    "in the nineteenth century": "1801/1900",
    "before 1990": "../1990",
    "shortly after May 1990": "1990-05/..",
    "in 1990 and 1995": "1990 | 1995",
}
AMOUNTS = {
    "for $2.5 million": "2500000 USD",
    "for about £80m in cash": "80000000 GBP",
    "for C$1,200.50": "1200.5 CAD",
    "for EUR 3bn": "3000000000 EUR",
    "for half a million Swiss francs": "500000 CHF",
    "for two hundred and fifty dollars": "250 USD",
    "for $9.95 a month": "9.95 USD per month",
    "for $3 to $5 million": "3000000-5000000 USD",
    "for $500 to $2 million": "500-2000000 USD",
    "by 4%": "4%",
    "by four per cent": "4%",
    "by less than 0.5 percent": "<0.5%",
    "at least 12 kilometres (7 mi)": ">=12 km",
    "at a top speed of 40 meters per second": "40 m/s",
    "for six and a half hours": "6.5 hours",
    "30-minute": "30 minutes",
    "100,000 or more": ">=100000",
    "about 32,000 Jamaicans": "32000 Jamaicans",
    "over the next four years": "4 years",
    "for over four years": ">4 years",
    "over 2000": ">2000",
    "to −5 °C": "-5 °C",
    "for three years": "3 years",
    "1,200 workers": "1200 workers",
    "40% of Norvik": "40% of Norvik",
}
AMBIGUOUS = {
    "last year": "last year",
    "on Monday": "Monday",
    "on 3 March": "3 March",
    "in May": "May",
    "on 3/4/2020": "3/4/2020",
    "on 30 February 2020": "30 February 2020",
    "in the 1800s": "the 1800s",
    "in 44 BC": "44 BC",
    "in the winter of 1911": "the winter of 1911",
    "in May and June 1990": "May and June 1990",
    "for 3 and 5 million": "3 and 5 million",
    "for ¥2 million": "2000000 ¥",
    "for 1,000 pounds": "1000 pounds",
    "by 40,3%": "40,3%",
    "two and a half million": "two and a half million",
    "for 2 hours and 5 minutes": "2 hours and 5 minutes",
    "at least a week after it": "at least a week after it",
    "for millions": "millions",
    "to 3M": "3M",
    "one": "one",
}
WORDS = {
    "at the\n  mine": "the mine",
    "because of the storm": "the storm",
    "six buses": "six buses",
    "Norvik's": "Norvik",
    "On the Road": "On the Road",
    "to the US": "the US",
    "to her": None,
    "from Ines Varga and Omar Reyes": "Ines Varga | Omar Reyes",
}


@pytest.mark.parametrize(("words", "expected"), (DATES | AMOUNTS | AMBIGUOUS | WORDS).items())
def test_english_value(words, expected):
    assert compute_value(words) == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("yesterday", "2021-01-05"),
        ("last year", "2020"),
        ("last month", "2020-12"),
        ("two years ago", "2019"),
        ("on Monday", "2021-01-04"),
        ("on 3 March", "2020-03-03"),
        ("to April", "April"),
        ("two years later", "two years later"),
    ],
)
@pytest.mark.parametrize(
    "extra", [{"columns": {"Date": "6 January 2021"}}, {"date": "2021-01-06T09:30:00+02:00"}]
)
def test_relative_date_uses_document_date(words, expected, extra):
    assert compute_value(words, extra=extra) == expected


@pytest.mark.parametrize(
    ("prefix", "extra"),
    [
        ("They recorded the sale ", {"date": "06/01/2021"}),
        ("They recorded the sale ", {"date": "2021"}),
        ("They recorded the sale ", {"birth date": "2021-01-06"}),
        ("They record the sale ", {"date": "2021-01-06"}),
        ("They recorded the sale of 1999 ", {"date": "2021-01-06"}),
    ],
)
def test_weekday_has_no_date_when_context_is_ambiguous(prefix, extra):
    assert compute_value("on Monday", prefix, extra) == "Monday"


def test_dollar_has_no_code_beside_other_dollars():
    assert compute_value("for $3,000", "They paid the Canadian dollar price ") == "3000 $"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("am 3. März 1911", "1911-03-03"),
        ("im Jahr 1994", "1994"),
        ("im September 2004", "2004-09"),
        ("el 3 de marzo de 1911", "1911-03-03"),
        ("vor 1994", "vor 1994"),
        ("2.501", None),
        ("2.500 Euro", "2.500 Euro"),
        ("1 Billion Dollar", "1 Billion Dollar"),
    ],
)
def test_foreign_value(words, expected):
    assert compute_value(words, "Die Gemeinde kaufte das alte Gebäude ") == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("They [paid]*Payment [$3]Price to $5 million.", None),
        ("They [paid]*Payment [$3]Price billion.", None),
        ("They [left]*Departure [in 1500]Time BC.", None),
        ("They [grew]*Growth [in 1990]Time to 5 million.", "1990"),
    ],
)
def test_number_without_its_scale_has_no_value(line, expected):
    (sentence,) = read(line)
    assert add_values(sentence, Document()).annotations[0].roles[0].value == expected


def test_referent_is_value():
    role = Role("Buyer", ((0, 3),), referent=Referent("Marit\nOduya", (0, 11), 0.9))
    sentence = Sentence("She paid.", annotations=[Annotation("Payment", ((4, 8),), (role,))])
    assert add_values(sentence, Document()).annotations[0].roles[0].value == "Marit Oduya"


TOKENS = "in to and between - , ( ) $ % 0 3 31 1911 9999 2.5 May a half one million ago years '"


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(TOKENS.split()), min_size=1, max_size=6), st.sampled_from(" \n"))
def test_any_filler_has_single_line_value(tokens, separator):
    value = compute_value(separator.join(tokens), extra={"date": "2021-01-06"})
    assert value and value == " ".join(value.split())
