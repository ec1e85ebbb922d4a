"""Finding what names a row or a person, so that a model neither learns it nor gives it out."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from dbn.data.columns.kinds import (
    BooleanColumn,
    CategoryColumn,
    Column,
    NumberColumn,
    Values,
    never_recur,
)

from .bins import LONG_NUMBER

_FEWEST_VALUES = 10  # fewer may sort rows into groups, if they are spelt like plain answers
_SHORT = 2  # characters or digits, which name nobody
_MANY_VALUES, _SELDOM = 30, 3  # a few rows for each value are a few for each person
_NEARLY_EMPTY = 0.1  # the share of present cells, up to which a few rows make no category
_LONG_COUNT = 100  # rows
_UNRELATED = 0.5  # the rank correlation below which long numbers follow no other column
_BEYOND_CHANCE = 3.0  # standard errors of a correlation
_EXPECTED_REPEATS = 10

_PERSON = "first|last|full|given|family|middle|maiden|sur|nick|user|login|contact|customer|client"
_PERSON += "|patient|employee|student|member|person|owner|author|player|doctor"
_HELD = "account|card|licen[cs]e|policy|serial|security|mobile|loyalty|membership|badge"
_NUMBERED = r"( (number|num|no|nr))?( ?\d)?"
_NAME_OF_AN_ID = re.compile(
    rf"(.* )?(uu?id|guid|ssn|iban|mrn|imei|({_PERSON}) ?(name|id)"
    rf"|({_PERSON}|{_HELD}) ?(number|num|no|nr|id|key|code)){_NUMBERED}|name|id"
)
# These may also head an answer, such as whether there is a phone, or which of three shops.
_NAME_OF_A_CONTACT = re.compile(
    rf"(.* )?(id|(tele|cell)?phone|tel|fax|e ?mail|passport|address){_NUMBERED}"
)
_NAME_OF_A_PERSON = re.compile(rf"{_PERSON}|(.* )?(kin|spouse|guardian)")
_NAME_OF_A_HOLDING = re.compile(rf"(.* )?({_HELD})")
_NAME_OF_A_TIME = re.compile(r"\b(time|date|epoch)|stamp|\b(ts|at|year|yr|day|week)$")
_PERSONAL = re.compile(
    r"[^@\s]@[\w-]+\.\w"  # an e-mail address
    r"|\+\d[\d ()./-]{7,}\d|\b\d{3}\)?[ .-]\d{2,4}[ .-]\d{4}\b|\b0\d{2,4}[ /-]\d[\d ]{5,}"  # phones
    r"|\d{9}|\b(\d{4}[ -]){3}"  # accounts and cards
    # LC-34623 or LC-346-123, but not "under 25000"
    r"|[a-z]([-_/#:. ]{0,2}\d{5,}|[-_/#]\d{2,3}-\d{3,})(?<!00)(?<!99)(?!\d)"
    r"|\b[\da-f]{8}-[\da-f]{4}-|\b[\da-f]{24}|^(\d{1,3}\.){3}\d{1,3}$",  # keys and IP addresses
    re.IGNORECASE,
)
# Two Chinese or Korean characters are a full name.
_TOO_SHORT = re.compile(rf".|[^\u2e80-\U0010ffff]{{1,{_SHORT}}}")
_PLAIN_ANSWER = re.compile(rf"[a-z ,/-]+|{_TOO_SHORT.pattern}|(?i:yes|none|other|unknown)")
_NAME_OR_NUMBER = re.compile(r"\d{4}|\w[.,]? +[^\W\d_a-z]")  # or a later word with a capital
_CODE = re.compile(r"(?=.*[a-z])(?=(.*\d){3})[\w/#-]{4,40}|\d{6,}", re.IGNORECASE)
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d{3})")
_LONGEST_TEXT = 300  # characters that are searched


def is_identifier(column: Column, cells: pd.Series, numbers: pd.DataFrame) -> bool:
    """By its name, its spelling or how seldom it recurs. `numbers` has the table's quantities."""
    values, name = column.read(cells), words_of(column.name)
    known = values[~np.isnan(values)]
    if isinstance(column, BooleanColumn) or (known % 1).any():
        return False
    if _NAME_OF_AN_ID.fullmatch(name):
        return True
    if isinstance(column, CategoryColumn):
        return _is_identifying_text(column, cells, name)
    if not isinstance(column, NumberColumn):
        return False
    n_values = len(np.unique(known))
    is_answer = n_values < _FEWEST_VALUES and column.origin + known.max() < 10**_SHORT
    if _NAME_OF_A_CONTACT.fullmatch(name) and not is_answer:
        return True
    if _NAME_OF_A_TIME.search(name):
        return False
    if never_recur(known) and _counts_rows(known, column.origin):
        return True
    if not _are_long_codes(known, column.origin):
        return False
    others = numbers.drop(columns=[column.name]).rank()
    least = max(_UNRELATED, _BEYOND_CHANCE / np.sqrt(n_values))
    if least >= 1:
        return True
    with np.errstate(all="ignore"):
        return not (others.corrwith(numbers[column.name].rank()).abs() > least).any()


def without_rare_values(column: CategoryColumn, cells: pd.Series) -> CategoryColumn:
    """Among common answers, those that may name someone."""
    is_rare = _may_name_someone(column, column.counts(cells), len(cells))
    kept = [category for category, rare in zip(column.categories, is_rare, strict=True) if not rare]
    return replace(column, categories=kept) if is_rare.any() else column


def runs_with_time(column: Column, values: Values) -> bool:
    """Whether a number is a date of some kind, of which new rows will have later ones."""
    if not isinstance(column, NumberColumn):
        return False
    known = values[~np.isnan(values)]
    is_a_year = known.min() >= 1900 and known.max() <= 2100
    is_time_like = is_a_year or known.min() >= 1e9 or (np.diff(known) >= 0).all()
    return bool(is_time_like and _NAME_OF_A_TIME.search(words_of(column.name)))


def words_of(name: object) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", spaced)).casefold()


def _is_identifying_text(column: CategoryColumn, cells: pd.Series, name: str) -> bool:
    counts, texts = column.counts(cells), _texts(column)
    are_many = len(texts) >= _FEWEST_VALUES
    is_named = _NAME_OF_A_CONTACT.fullmatch(name) or _NAME_OF_A_PERSON.fullmatch(name)
    if is_named and (are_many or not all(map(_PLAIN_ANSWER.fullmatch, texts))):
        return True
    signs = [_may_name_someone(column, counts, len(cells))]
    if len(texts) >= _MANY_VALUES:
        signs.append(counts <= _SELDOM)
    if are_many or _NAME_OF_A_HOLDING.fullmatch(name):
        signs.append(np.array([bool(_CODE.fullmatch(t)) and not _YEAR.search(t) for t in texts]))
    return 2 * counts[np.any(signs, axis=0)].sum() > counts.sum() or column.is_free_text(cells)


def _may_name_someone(column: CategoryColumn, counts: np.ndarray, n_rows: int) -> np.ndarray:
    """Text of one row alone, a name or a number of a few rows, and an address of any number."""
    has_many_singles = (counts == 1).sum() >= _FEWEST_VALUES
    is_nearly_empty = counts.sum() <= _NEARLY_EMPTY * n_rows
    most_of_a_text, most_of_a_name = (_SELDOM, _FEWEST_VALUES) if is_nearly_empty else (1, _SELDOM)
    return np.array(
        [
            bool(
                (count == 1 and has_many_singles)
                or (count <= most_of_a_text and not _TOO_SHORT.fullmatch(text))
                or (count <= most_of_a_name and _NAME_OR_NUMBER.search(text))
                or _PERSONAL.search(text)
            )
            for text, count in zip(_texts(column), counts, strict=True)
        ]
    )


def _texts(column: CategoryColumn) -> list[str]:
    return [str(category).strip()[:_LONGEST_TEXT] for category in column.categories]


def _counts_rows(known: Values, origin: int) -> bool:
    """So close together that chance would repeat some. A short count may be of years."""
    if len(known) >= _LONG_COUNT:
        return bool(len(known) ** 2 / 2 > _EXPECTED_REPEATS * np.ptp(known))
    return origin + known.min() in (0, 1) and bool(np.ptp(known) < 1.5 * len(known))


def _are_long_codes(known: Values, origin: int) -> bool:
    """Mostly of seven digits or more, of one length, far apart, and not rounded as amounts are."""
    distinct = np.unique(known)
    long = distinct[distinct + float(origin) >= LONG_NUMBER]
    fewest = max(min(3, len(distinct)), 0.9 * len(distinct) - 2)
    if len(long) < fewest or np.ptp(long) < 100 * (len(long) - 1):
        return False
    lengths = np.log10(long + float(origin)).astype(int)
    is_of_one_length = np.bincount(lengths).max() >= 0.85 * len(long) or lengths.min() >= 8
    return bool(is_of_one_length and np.mean(long % 10 == 0) < 0.7)
