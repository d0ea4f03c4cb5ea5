"""Consent and stock files are understood or refused, and never ignored."""

import pandas as pd
import pytest

from recunc_core import RecuncError
from recunc_core.shop.mailing.permissions import read_permissions

USERS = pd.Index(["a@x.org", "b@x.org", "c@x.org"], dtype="str")
ITEMS = pd.Index(["A1", "B2", "C3"], dtype="str")


@pytest.fixture
def consent(write):
    return lambda text, *choice: read_permissions(write(text), "user", USERS, *choice)


@pytest.fixture
def stock(write):
    return lambda text, *choice: read_permissions(write(text), "item", ITEMS, *choice)


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [
        ("Accepts Email Marketing", "yes", "no"),
        ("Accepts Marketing", "TRUE", "FALSE"),
        ("Marketing consent", "Y", ""),
        ("email_opt_in", 1, 0),
        ("Newsletter", "yes", "no"),
        ("Unsubscribed", "no", "yes"),
        ("Email Opt Out", "", "1"),
        ("unsubscribed_at", "", "2025-01-31 10:00"),
        ("Do not contact", 0, 1),
        ("Status", "Subscribed", "cleaned"),
        ("Status", "yes", "no"),
        ("Liste", "subscribed", "never_subscribed"),
    ],
)
def test_consent_under_its_usual_names(consent, name, yes, no):
    found = consent(f"Email,{name}\nA@x.org,{yes}\nb@x.org,{no}\nnew@x.org,{yes}\n")
    assert found.allowed.tolist() == ["a@x.org", "new@x.org"]
    assert found.counts == {"allowed": 1, "refused": 1, "unknown": 1, "unlisted": 1}
    assert f"'{name}': 1 allowed, 1 refused, 1 allowed but unknown" in found.sentence


@pytest.mark.parametrize(
    "text",
    [
        "email,Werbung\na@x.org,ja\nb@x.org,nein\n",
        "email,Accepts SMS Marketing\na@x.org,yes\nb@x.org,no\n",
        "email,Status\na@x.org,1\nb@x.org,3\n",
        "email,consent\na@x.org,yes\nb@x.org,maybe\n",
        "email,bounced,flag\na@x.org,no,yes\nb@x.org,no,no\n",
        "customer,Email\na@x.org,yes\nb@x.org,no\n",
        "email,Newsletter,Abgemeldet\na@x.org,yes,no\nb@x.org,yes,yes\n",
        "email,Werbung\na@x.org,\nb@x.org,\n",
        "a@x.org,1\nb@x.org,0\n",
        "Unsubscribed\na@x.org\nb@x.org\n",
    ],
)
def test_what_is_unclear_is_asked(consent, text):
    with pytest.raises(RecuncError, match=r"consent_column.*consent_value"):
        consent(text)


def test_the_answer_is_followed(consent):
    text = "email,Werbung,Ort\na@x.org,Ja,Ulm\nb@x.org,nein,Ulm\nc@x.org,,Ulm\n"
    assert consent(text, "Werbung", "ja").allowed.tolist() == ["a@x.org"]
    left = "email,Werbung,Unsubscribed\na@x.org,ja,no\nb@x.org,ja,yes\n"
    assert consent(left, "Werbung", "ja").allowed.tolist() == ["a@x.org"]
    assert len(consent(text, "none").allowed) == 3
    assert consent(left, "none").allowed.tolist() == ["a@x.org"]


@pytest.mark.parametrize(
    ("name", "not_suppressed", "suppressed"),
    [
        ("Email Suppression Reason", "", "SPAM_COMPLAINT"),
        ("Email Suppression Reason", "N/A", "HARD_BOUNCE"),
        ("Email Suppressions", "[]", """\"[{'reason': 'USER_SUPPRESSED'}]\""""),
        ("Email Suppression Timestamp", "", "2025-01-31T10:00:00"),
        ("UNSUB_REASON", "", "Too many"),
        ("Bounce reason", "", "subscribed"),
    ],
)
@pytest.mark.parametrize("choice", [(), ("Email Marketing Consent", "subscribed"), ("none",)])
def test_a_suppression_is_a_refusal(consent, name, not_suppressed, suppressed, choice):
    text = (
        f"Email,Email Marketing Consent,Email Marketing Consent Timestamp,Source,{name}\n"
        f"a@x.org,SUBSCRIBED,2024-05-01,Shop,{not_suppressed}\n"
        f"b@x.org,SUBSCRIBED,2024-05-02,,{suppressed}\n"
    )
    assert consent(text, *choice).allowed.tolist() == ["a@x.org"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Marked as spam", "2025-01-31"),
        ("Deliverability", "risky"),
        ("Sperrgrund", "Beschwerde"),
        ("Tags", "vip; do-not-email"),
        ("Last event", "HARD_BOUNCE"),
    ],
)
@pytest.mark.parametrize("choice", [(), ("consent", "yes")])
def test_a_column_that_may_refuse_stops_the_export(consent, name, value, choice):
    text = f"email,consent,{name}\na@x.org,yes,\nb@x.org,yes,{{}}\n"
    with pytest.raises(RecuncError, match=f"'{name}', which may be a refusal"):
        consent(text.format(value), *choice)
    assert len(consent(text.format(""), *choice).allowed) == 2


def test_one_no_is_enough_for_a_person_and_one_warehouse_for_a_product(consent, stock):
    text = "email,consent,bounced\na@x.org,yes,\nb@x.org,yes,\nB@x.org,no,\nc@x.org,yes,yes\n"
    assert consent(text).allowed.tolist() == ["a@x.org"]
    assert stock("sku,on hand\nA1,0\nA1,4\nB2,-1\n").allowed.tolist() == ["A1"]


def test_a_shops_own_lists_of_customers_and_products(consent, stock):
    customers = (
        "Customer ID,First Name,Email,"
        "Accepts Email Marketing,Accepts SMS Marketing,Tax Exempt,Note\n"
        "1,Ann,a@x.org,yes,no,no\n2,Bo,b@x.org,no,yes,no\n3,Cy,,no,no,no\n"
    )
    assert consent(customers).allowed.tolist() == ["a@x.org"]
    products = (
        "Handle,Title,Variant SKU,Variant Inventory Qty,Variant Inventory Policy,Status\n"
        "tea,Tea,A1,0,deny,active\ntea,,B2,5,deny,\nmug,Mug,Z9,2,deny,draft\nmug,,C3,2,deny,\n"
    )
    assert stock(products).allowed.tolist() == ["B2"]
    sold_anyway = (
        "Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy\n"
        "A1,,0,deny\nB2,shopify,0,continue\nC3,shopify,0,deny\n"
    )
    assert stock(sold_anyway).allowed.tolist() == ["A1", "B2"]
    hidden = "Variant SKU,Variant Inventory Qty,Published\nA1,5,false\nB2,5,\nC3,5,true\n"
    assert stock(hidden).allowed.tolist() == ["C3"]


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [
        ("Stock level", '"1,200"', 0),
        ("Inventory", 3, ""),
        ("In stock?", "yes", "no"),
        ("Availability", "in stock", "out of stock"),
        ("Sold out", "no", "yes"),
    ],
)
def test_stock_under_its_usual_names(stock, name, yes, no):
    assert stock(f"sku,title,{name}\nA1,Tea,{yes}\nB2,Mug,{no}\n").allowed.tolist() == ["A1"]


def test_a_plain_list_allows_all_that_it_names(consent, stock):
    assert len(consent("a@x.org\nb@x.org\n").allowed) == 2
    assert len(consent("First name,Email\nAnn,a@x.org\nBo,b@x.org\n").allowed) == 2
    assert read_permissions(["A1"], "item", ITEMS).counts["unlisted"] == 2


def test_a_file_that_matches_or_allows_nobody_is_refused(consent):
    with pytest.raises(RecuncError, match=r"No id in only_users .* '17'.* 'a@x\.org'"):
        consent("customer,consent\n17,yes\n")
    with pytest.raises(RecuncError, match="allows no user"):
        consent("email,consent\na@x.org,no\nnew@x.org,yes\n")
