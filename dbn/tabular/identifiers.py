"""Finding what names a row or a person, so that a model neither learns it nor gives it out."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from dbn.data.columns.kinds import CategoryColumn, Column, NumberColumn, Values, never_recur

from .bins import LONG_NUMBER

_FEWEST_VALUES = 10  # a column with fewer sorts its rows into groups
_MANY_VALUES, _SELDOM = 30, 3  # a few rows for each value are a few for each person
_LONG_COUNT = 100  # rows
_UNRELATED = 0.5  # the rank correlation below which long numbers follow no other column
_EXPECTED_REPEATS = 10

_PERSON = "first|last|full|given|family|middle|maiden|sur|nick|user|login|contact|customer|client"
_PERSON += "|patient|employee|student|member|person|owner|author|player|doctor"
_NAME_OF_AN_ID = re.compile(
    rf"(.* )?(id|uu?id|guid|(tele|cell)?phone|tel|fax|e ?mail|ssn|iban|mrn|imei|passport|address"
    rf"|({_PERSON}) ?(name|id)|({_PERSON}|account|card|licen[cs]e|policy|serial|security|mobile) "
    rf"?(number|num|no|nr|key|code))( (number|num|no|nr))?( ?\d)?|name"
)
_NAME_OF_A_PERSON = re.compile(_PERSON)
_NAME_OF_A_TIME = re.compile(r"\b(time|date|epoch)|stamp|\b(ts|at|year|yr|day|week)$")
_PERSONAL = re.compile(
    r"[^@\s]@[\w-]+\.\w"  # an e-mail address
    r"|\+\d[\d ()./-]{7,}\d|\b\d{3}\)?[ .-]\d{2,4}[ .-]\d{4}\b|\b0\d{2,4}[ /-]\d[\d ]{5,}"  # phones
    r"|\d{9}|\b(\d{4}[ -]){3}"  # accounts and cards
    r"|\b[\da-f]{8}-[\da-f]{4}-|\b[\da-f]{24}|^(\d{1,3}\.){3}\d{1,3}$",  # keys and IP addresses
    re.IGNORECASE,
)
_LONGEST_TEXT = 300  # characters that are searched


def is_identifier(column: Column, cells: pd.Series, numbers: pd.DataFrame) -> bool:
    """By its name, its spelling or how seldom it recurs. `numbers` has the table's quantities."""
    values, name = column.read(cells), words_of(column.name)
    n_values = pd.Series(values).nunique()
    is_named = n_values >= _FEWEST_VALUES and bool(_NAME_OF_AN_ID.fullmatch(name))
    if isinstance(column, CategoryColumn):
        counts = column.counts(cells)
        is_named |= n_values >= _FEWEST_VALUES and bool(_NAME_OF_A_PERSON.fullmatch(name))
        is_personal = 2 * counts[_are_personal(column)].sum() > counts.sum()
        is_seldom = n_values >= _MANY_VALUES and 2 * counts[counts <= _SELDOM].sum() > counts.sum()
        return is_named or is_personal or is_seldom or column.is_free_text(cells)
    if not isinstance(column, NumberColumn) or ((known := values[~np.isnan(values)]) % 1).any():
        return False
    if is_named or (_NAME_OF_AN_ID.fullmatch(name) and column.origin + known.min() >= LONG_NUMBER):
        return True
    if _NAME_OF_A_TIME.search(name):
        return False
    if never_recur(known) and _counts_rows(known, column.origin):
        return True
    if not _are_long_codes(known, column.origin):
        return False
    others = numbers.drop(columns=[column.name]).rank()
    with np.errstate(all="ignore"):
        return not (others.corrwith(numbers[column.name].rank()).abs() > _UNRELATED).any()


def without_rare_values(column: CategoryColumn, cells: pd.Series) -> CategoryColumn:
    """Among common answers, those that are spelt like an ID, or are one of many that occur once."""
    is_single = column.counts(cells) == 1
    is_rare = _are_personal(column) | (is_single & (is_single.sum() >= _FEWEST_VALUES))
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


def _are_personal(column: CategoryColumn) -> np.ndarray:
    return np.array([bool(_PERSONAL.search(key[:_LONGEST_TEXT])) for key in column.keys])


def _counts_rows(known: Values, origin: int) -> bool:
    """So close together that chance would repeat some. A short count may be of years."""
    if len(known) >= _LONG_COUNT:
        return bool(len(known) ** 2 / 2 > _EXPECTED_REPEATS * np.ptp(known))
    return origin + known.min() in (0, 1) and bool(np.ptp(known) < 1.5 * len(known))


def _are_long_codes(known: Values, origin: int) -> bool:
    """Mostly of seven digits or more, of one length, far apart, and not rounded as amounts are."""
    distinct = np.unique(known)
    long = distinct[distinct + float(origin) >= LONG_NUMBER]
    if len(long) < max(3, 0.9 * len(distinct) - 2) or np.ptp(long) < 100 * len(long):
        return False
    lengths = np.log10(long + float(origin)).astype(int)
    is_of_one_length = np.bincount(lengths).max() >= 0.85 * len(long) or lengths.min() >= 8
    return bool(is_of_one_length and np.mean(long % 10 == 0) < 0.7)
