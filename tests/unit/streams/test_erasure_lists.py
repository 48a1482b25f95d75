"""Lists of erasures as people and spreadsheets save them."""

import csv
import io
import random

import pytest

from inkgate_schemas.errors import InkgateError
from inkgate_streams.backups.erasures import Erasure, open_erasure_list, read_erasures


def ids_in(text, tmp_path):
    (tmp_path / "list").write_bytes(text.encode())
    return [erasure.user_id for erasure in read_erasures(tmp_path / "list")]


@pytest.mark.parametrize(
    "text",
    [
        "anna\nbert\n",
        "anna\rbert\r",
        '"anna"\r\n"bert"',
        "anna,\n,,\nbert;;\n",
        "\ufeffUser ID\nanna\n\n bert \n",
        "user_id,erased_on\nanna,2027-01-04\nbert,2027-01-04\n",
        '\ufeff"Erased on";"USER_ID"\r04.01.2027;"anna"\r;\r04.01.2027;"bert"\r',
        "note\tuserId\n\tanna\nby letter, twice\tbert\n",
        "user_id|on\nanna|today\nbert\n",
        'user_id,on\nanna,today\n{"user_id":"bert"}\n',
        'anna\n"{""user_id"":""bert""}"\n',
        "user_id,on\nanna,today\n\ufeffon;user_id\ntoday;bert\n",
    ],
)
def test_a_list_is_read_however_it_was_saved(text, tmp_path):
    assert ids_in(text, tmp_path) == ["anna", "bert"]


def test_an_id_may_have_spaces_bars_and_in_quotes_anything(tmp_path):
    text = 'Anna Lee\nauth0|17\nO\'Neil\n"Lee, Anna"\n"till 2027-01-04"\n'
    expected = ["Anna Lee", "auth0|17", "O'Neil", "Lee, Anna", "till 2027-01-04"]
    assert ids_in(text, tmp_path) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cy\nanna,bert", "several columns"),
        ('cy\n"anna";"2027-01-04"', "several columns"),
        ("cy\nanna\t2027-01-04", "several columns"),
        ("user_id,on\nanna;today", "several columns"),
        ("cy\nanna 2027-01-04", "a date"),
        ("cy\n“anna”", "quotation marks"),
        ("cy\n'anna'", "quotation marks"),
        ('cy\n"anna', "quotation marks"),
        ('cy\n"anna" "bert"', "quotation marks"),
        ("user_id,on\n1.23457E+15,today", "rounded"),
        ("user_id,on\nLee, Anna,today", "3 columns"),
        ("user_id,on\n,today", "empty"),
        ("Erased customers,\nuser_id,on", "a title"),
    ],
)
def test_a_line_in_doubt_is_refused_by_its_number(text, cause, tmp_path):
    with pytest.raises(InkgateError, match=f"Line 2 of .*{cause}"):
        ids_in(text, tmp_path)


@pytest.mark.parametrize("seed", range(20))
def test_any_table_that_the_csv_module_writes_gives_its_ids(seed, tmp_path):
    chance = random.Random(seed)
    ids = ["a" + "".join(chance.choices('bé,;|" \t', k=4)) + "z" for _ in range(10)]
    names = chance.sample(["user_id", "on", "note"], 3)
    writer = csv.DictWriter(
        text := io.StringIO(),
        names,
        delimiter=chance.choice(",;\t|"),
        lineterminator=chance.choice(["\n", "\r", "\r\n"]),
        quoting=chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    )
    writer.writeheader()
    writer.writerows({"user_id": each, "on": chance.choice(["", "4 May, 2027"])} for each in ids)
    assert ids_in(text.getvalue(), tmp_path) == ids


def test_a_spreadsheets_list_can_be_added_to(tmp_path):
    (path := tmp_path / "list").write_bytes(b"user_id,on\ranna,today")
    with open_erasure_list(path) as listed:
        listed.add(Erasure(user_id="Lee, Bert"))
    assert [erasure.user_id for erasure in read_erasures(path)] == ["anna", "Lee, Bert"]
