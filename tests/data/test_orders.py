"""Shops' exports, read as order lines."""

import io

import pandas as pd
import pyarrow as pa
import pytest

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.data.reading.options import ReadOptions
from recunc_core.shop.orders.lines import amounts
from tests import exports
from tests.shortcuts import read_events

LINES = exports.order_lines()
PAID = LINES[~LINES["cancelled"]]
BARE = PAID[["user", "item", "time"]].rename(columns={"user": "customer_id"})
FIELDS = ["order", "user", "item", "quantity", "price", "time"]


def rows(frame, fields=FIELDS):
    return sorted(frame[fields].itertuples(index=False, name=None))


def events_of(source, **options):
    return read_events(source, ReadOptions(**options))


@pytest.mark.parametrize("platform", exports.PLATFORMS, ids=lambda platform: platform.__name__)
def test_a_platforms_export_opens_with_no_options(write, platform):
    events = recunc.load(write(pd.DataFrame(platform(LINES)).to_csv(index=False))).events()
    found = events.frame().assign(order=lambda frame: frame["order"].str.lstrip("#"))
    right = PAID.assign(time=PAID["time"].dt.floor("D" if platform is exports.etsy else "s"))
    assert rows(found) == rows(right)
    assert events.details()["title"].to_dict() == dict(
        zip(PAID["item"], PAID["title"], strict=True)
    )
    assert events.revenue.sum() == pytest.approx(PAID["total"].sum())
    assert not events.warnings


def test_nested_items_are_lines_in_every_format(write, tmp_path):
    text = exports.ga4(LINES)
    frame = pd.read_json(io.StringIO(text), lines=True, dtype=False)
    frame.to_parquet(tmp_path / "events.parquet")
    for source in (write(text, "events.jsonl"), frame, tmp_path / "events.parquet"):
        assert rows(events_of(source).frame()) == rows(PAID)


def test_lines_that_only_continue_the_row_above_belong_to_its_order():
    sparse = exports.plain(LINES).astype(str)
    sparse.loc[~LINES["first"], ["order", "user", "time", "status"]] = ""
    sparse.loc[len(sparse)] = ["", "", "Total", "480", "", "", ""]
    events = events_of(sparse)
    assert rows(events.frame()) == rows(PAID)
    assert (
        events.decisions["completed from another line of the order"] == (~LINES["first"]).sum() + 1
    )


def test_woocommerces_line_numbers_guests_and_lists_of_products():
    lines = {"order_id": [1, 2], "status": "completed", "customer_id": [0, 4], "item_id": [1, 2]}
    found = events_of(pd.DataFrame(lines | {"item_sku": "T"})).frame()
    assert rows(found, ["user", "item"]) == [("4", "T")]
    report = pd.DataFrame({"Customer": ["a"], "Product(s)": "2× Tea, green, 1× Mug"})
    assert rows(events_of(report).frame(), ["item", "quantity"]) == [("Mug", 1), ("Tea, green", 2)]
    assert events_of(report.assign(**{"Product(s)": "T1;T2"})).item_ids.tolist() == ["T1", "T2"]


def test_a_line_without_a_sku_goes_by_its_title_and_items_keep_their_category():
    export = pd.DataFrame(exports.square(PAID)).replace({"SKU": {"TEA-3": ""}})
    details = events_of(export).details()
    assert details.loc["Tea no. 3"].tolist() == ["Tea no. 3", "Drinks"]
    assert events_of(export, category_column="Price Point Name").genres[0] == "Regular"
    assert events_of(export, category_column="none").genres is None


def test_the_order_of_a_shops_rows_changes_nothing():
    export = pd.DataFrame(exports.shopify(LINES[:30]))
    right = rows(events_of(export).frame())
    for seed in range(8):
        assert rows(events_of(export.sample(frac=1, random_state=seed)).frame()) == right


def test_statuses_are_counted_and_can_be_overruled():
    names = ["Paid", "partially_refunded", "Refunded", "pending", "kaputt", "closed"]
    log = BARE[:60].assign(status=names * 10)
    events = events_of(log)
    assert events.dropped == {f"order with status '{n}'": 10 for n in ("refunded", "pending")}
    assert events.decisions["status 'kaputt' taken as a purchase"] == 10
    assert events_of(log, keep="Pending", drop=["KAPUTT"]).dropped == {
        f"order with status '{name}'": 10 for name in ("refunded", "kaputt")
    }
    assert len(events_of(log, status_column="none")) == 60
    assert len(events_of(log.rename(columns={"status": "Zustand"}), status_column="zustand")) == 40


def test_a_partial_return_leaves_the_line_and_a_full_one_does_not():
    log = pd.DataFrame({"order": 1, "user": "a", "item": list("xxyy"), "qty": [3, -1, 2, -2]})
    assert rows(events_of(log).frame(), ["item", "quantity"]) == [("x", 3)]


def test_an_address_is_one_user_in_any_case_and_other_ids_are_not():
    log = pd.DataFrame({"user": ["Ann@x.org", "ann@X.org", "Bo", "bo"], "item": list("abab")})
    events = events_of(log)
    assert events.user_ids.tolist() == ["Bo", "bo", "ann@x.org"]
    assert events.decisions == {"letter case of an e-mail address changed": 2}
    assert events.user_index("ANN@x.org") == 2
    assert len(events_of(log, keep_case=True).user_ids) == 4


def test_an_address_says_who_bought_and_a_name_does_not():
    log = pd.DataFrame({"Customer": "Ann Lee", "Email": ["a@x.org", "b@x.org"], "SKU": "t"})
    assert events_of(log).user_ids.tolist() == ["a@x.org", "b@x.org"]


def test_guests_are_nobody_but_the_first_of_numbered_users_is_somebody():
    is_guest = PAID["order"].astype(int) % 3 == 0
    guests = BARE.assign(customer_id=PAID["buyer"].mask(is_guest, 0))
    assert events_of(guests).dropped == {"guest '0'": is_guest.sum()}
    assert not events_of(guests, keep=0).dropped
    assert events_of(guests.replace({"customer_id": {0: "Guest"}})).dropped == {
        "guest 'Guest'": is_guest.sum()
    }
    assert not events_of(BARE.assign(customer_id=PAID["buyer"] - 1)).dropped
    assert not events_of(guests.rename(columns={"customer_id": "user"})).dropped


def test_postage_fees_and_discounts_are_no_products():
    fees = {"POST": "POSTAGE", "C2": "Next Day Carriage", "SHIPPING": "UPS", "9": "Eco fee"}
    goods = {"TIP-1": "Piping tip", "7": "Carriage clock", "8": "Mug, free shipping"}
    titles = fees | goods | {"SUMMER": "Summer deal"}
    log = pd.DataFrame({"customer": "a", "sku": list(titles), "title": titles.values(), "price": 5})
    log.loc[log["sku"] == "SUMMER", "price"] = -5
    events = events_of(log)
    assert set(events.item_ids) == set(goods)
    assert events.dropped["not a product: 'POST'"] == 1
    assert set(events_of(log, keep="post", drop="7").item_ids) == {"POST", "TIP-1", "8"}
    films = pd.DataFrame({"user": 1, "item": ["Delivery", "Up"], "rating": [3, 4]})
    assert len(events_of(films)) == 2


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        (["$1,234.50", "-$5.00", "(2.50)", "1,200"], [1234.5, -5, -2.5, 1200]),
        (["1.234,50 €", "7,5", "1.200", "EUR 1 000,00"], [1234.5, 7.5, 1200, 1000]),
        (["1.250", "2 kg", "1'000.5", ".5"], [1.25, 2, 1000.5, 0.5]),
    ],
)
def test_amounts_are_read_as_shops_write_them(cells, right):
    assert amounts(pd.Index(cells, dtype="str")).tolist() == right


def test_a_bad_price_is_named_and_costs_only_itself():
    events = events_of(pd.DataFrame({"user": "a", "item": ["x", "y"], "price": ["3", "ask"]}))
    assert events.prices[0] == 3
    assert "'ask' in row 2" in events.warnings[0]


def test_order_ids_and_quantities_leave_the_fingerprint_alone_and_prices_do_not():
    bare, counted, priced = (
        recunc.load(PAID[["user", "item", "time", *more]], name=str(len(more)))
        for more in ([], ["order", "quantity"], ["price"])
    )
    assert bare.log.fingerprint == counted.log.fingerprint != priced.log.fingerprint
    assert counted.events().quantities.sum() == PAID["quantity"].sum()


@pytest.mark.parametrize("damaged", ["1.23457E+12", "5,06E+11", "01-Mar"])
def test_ids_that_a_spreadsheet_damaged_are_named(damaged):
    (warning,) = events_of(pd.DataFrame({"user": "a", "sku": ["A1", damaged]})).warnings
    assert f"'{damaged}' in row 2" in warning


@pytest.mark.parametrize("date", ["1970-01-01", "2099-12-31", "1899-12-30"])
def test_an_impossible_date_is_named_and_left_out(date):
    log = BARE.reset_index(drop=True)
    log.loc[4, "time"] = pd.Timestamp(date)
    events = events_of(log)
    assert events.dropped == {"date far from all the others": 1}
    assert f"{date} in row 5" in events.warnings[0]
    assert len(events_of(log, keep="dates")) == len(log)


@pytest.mark.parametrize(
    ("form", "hours"),
    [
        ("%Y-%m-%d %I:%M:%S %p", 0),
        ("%Y/%m/%d %I:%M:%S%p", 0),
        ("%b %d, %Y %I:%M:%S\u202f%p", 0),
        ("%B %d, %Y at %I:%M:%S %p", 0),
        ("%Y-%m-%d %H:%M:%S PST", 8),
        ("%m/%d/%Y %I:%M:%S %p EDT", 4),
        ("%d.%m.%Y %H:%M:%S +05:30", -5.5),
        ("%a, %d %b %Y %H:%M:%S GMT+1", -1),
        ("%Y-%m-%dT%H:%M:%S.000000000Z", 0),
    ],
)
def test_what_stands_behind_a_clock_counts(form, hours):
    events = events_of(BARE.assign(time=exports.clock(PAID, form)))
    assert sorted(events.frame()["time"]) == sorted(PAID["time"] + pd.Timedelta(hours=hours))


def test_an_unknown_zone_is_not_dropped_in_silence():
    log = BARE.assign(time=exports.clock(PAID, "%Y-%m-%d %H:%M:%S IST"))
    assert "time zone" in events_of(log).time_problem
    assert sorted(events_of(log, timezone="Asia/Kolkata").frame()["time"]) == sorted(PAID["time"])


def test_times_are_put_on_the_shops_clock_across_daylight_saving():
    local = PAID["time"].dt.tz_localize("America/Los_Angeles")
    spellings = [local, local.astype(str), local.dt.as_unit("s").astype("int64"), PAID["time"]]
    for times in spellings:
        dataset = recunc.load(BARE.assign(time=times), timezone="america/los angeles")
        assert dataset.timezone == "America/Los_Angeles"
        assert sorted(dataset.events().frame()["time"]) == sorted(PAID["time"])
    assert "timezone" in events_of(BARE.assign(time=spellings[1])).warnings[0]
    with pytest.raises(RecuncError, match="timezone cannot be 'Mars'"):
        recunc.load(BARE, timezone="Mars")


def test_exports_in_one_folder_count_their_overlap_once(write):
    write(exports.plain(LINES[:150].assign(cancelled=False)).to_csv(index=False), "x/orders_1.csv")
    path = write(exports.plain(LINES[90:]).to_csv(index=False), "x/orders_2.csv")
    right = LINES[~LINES["cancelled"] | (LINES.index < 90)]
    assert rows(events_of(path.parent).frame()) == rows(right)


def test_typed_columns_keep_their_meaning(tmp_path):
    ids = [10**18 + n for n in range(20)]
    assert recunc.load(pa.table({"user": [*ids, None], "item": [1] * 21})).users == 20
    days = BARE.assign(time=PAID["time"].dt.to_period("D"))
    days.to_parquet(tmp_path / "days.parquet")
    for source in (days, tmp_path / "days.parquet"):
        assert events_of(source).frame()["time"].min() == exports.OPENING
    since = pd.DataFrame({"user": 1, "item": [1, 2], "time": pd.to_timedelta([1, 2], "D")})
    assert events_of(since).times.tolist() == [86_400 * 10**6, 2 * 86_400 * 10**6]


def test_json_keys_in_two_cases_and_numbers_as_typed(write):
    text = '{"user": 1, "item": 90.750}\n{"User": 2, "item": 90.75}\n'
    assert rows(events_of(write(text, "log.jsonl")).frame(), ["user", "item"]) == [
        ("1", "90.750"),
        ("2", "90.75"),
    ]


def test_a_very_long_line_is_called_that(write):
    with pytest.raises(RecuncError, match="megabytes long"):
        events_of(write(f"user,item,note\n1,2,{'x' * 20_000_000}\n3,4,y\n"))


def test_a_column_of_lines_counts_however_late_it_is_first_used():
    line = "name:Tea|sku:{}|quantity:1|tax_data:a:1:{{s:5:total;i:1;}}"
    export = pd.DataFrame({"order_id": range(3000), "email": "a@x.org"})
    export["line_item_1"] = line.format("A")
    export["line_item_2"] = [""] * 2999 + [line.format("B")]
    events = events_of(export)
    assert (len(events), events.item_ids.tolist(), events.dropped) == (3001, ["A", "B"], {})


def test_an_orders_total_is_no_price_of_its_lines():
    report = pd.DataFrame({"Customer": ["a"], "Product(s)": "2× Tea, 1× Mug", "Net Sales": 30})
    assert events_of(report).prices is None


def test_a_time_that_is_named_gmt_is_converted():
    log = BARE.rename(columns={"time": "date_created_gmt"})
    found = events_of(log, timezone="Asia/Tokyo").frame()["time"]
    assert sorted(found) == sorted(PAID["time"] + pd.Timedelta("9h"))


def test_magentos_closed_orders_were_refunded():
    log = BARE[:4].assign(increment_id=range(4), status=["closed", "processing"] * 2)
    assert events_of(log).dropped == {"order with status 'closed'": 2}


def test_an_empty_description_yields_to_a_name_and_an_apostrophe_is_no_part_of_an_id(write):
    events = events_of(write("order,email,sku,description,name\n1,a@x.org,'7001,,Tea\n"))
    assert events.details()["title"].to_dict() == {"7001": "Tea"}


@pytest.mark.parametrize(
    "times",
    [
        PAID["time"].map(pd.Timestamp.to_julian_date),
        exports.clock(PAID, "%a %b %d %H:%M:%S +0000 %Y"),
    ],
    ids=["Julian days", "year last"],
)
def test_rarer_spellings_of_a_time(times):
    assert sorted(events_of(BARE.assign(time=times)).frame()["time"]) == sorted(PAID["time"])
