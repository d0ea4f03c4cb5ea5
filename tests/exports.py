"""One generated set of orders, and the files that shop systems would export for it."""

import json

import numpy as np
import pandas as pd

OPENING = pd.Timestamp("2025-02-17")


def order_lines(orders=120, seed=0):
    """Six weeks of opening hours. Every seventh order was cancelled."""
    random = np.random.default_rng(seed)
    seconds = random.integers(42, size=orders) * 86_400 + random.integers(30_000, 75_000, orders)
    rows = [
        (500 + number, line == 0, buyer, product, 1 + product % 3, time)
        for number, time in enumerate(OPENING + pd.to_timedelta(np.sort(seconds), "s"))
        for buyer in [1 + random.integers(30)]
        for line, product in enumerate(random.choice(12, 1 + number % 3, replace=False))
    ]
    lines = pd.DataFrame(rows, columns=["order", "first", "buyer", "product", "quantity", "time"])
    return lines.assign(
        order=lines["order"].astype(str),
        user="person" + lines["buyer"].astype(str) + "@example.org",
        item="TEA-" + lines["product"].astype(str),
        title="Tea no. " + lines["product"].astype(str),
        price=2.5 + lines["product"],
        total=(2.5 + lines["product"]) * lines["quantity"],
        cancelled=lines["order"] % 7 == 0,
    )


def plain(lines):
    return lines[["order", "user", "item", "quantity", "price", "time"]].assign(
        status=status(lines, "paid", "cancelled")
    )


def status(lines, good, bad):
    return lines["cancelled"].map({False: good, True: bad})


def clock(lines, form="%Y-%m-%d %H:%M:%S"):
    return lines["time"].dt.strftime(form)


def shopify(lines):
    def once(cells):
        return pd.Series(cells, lines.index).where(lines["first"], "")

    return {
        "Name": "#" + lines["order"],
        "Email": once(lines["user"]),
        "Financial Status": once("paid"),
        "Paid at": once(clock(lines, "%Y-%m-%d 23:00:00 +0000")),
        "Fulfillment Status": once("unfulfilled"),
        "Accepts Marketing": once("no"),
        "Total": once("99.00"),
        "Created at": once(clock(lines, "%Y-%m-%d %H:%M:%S +0000")),
        "Lineitem quantity": lines["quantity"],
        "Lineitem name": lines["title"],
        "Lineitem price": lines["price"],
        "Lineitem sku": lines["item"],
        "Lineitem fulfillment status": "pending",
        "Billing Name": once("A Person"),
        "Cancelled at": once(status(lines, "", "2025-04-01 10:00:00 +0000")),
        "Refunded Amount": once("0.00"),
        "Id": once("77" + lines["order"]),
    }


def woocommerce(lines):
    return {
        "Order Number": lines["order"],
        "Order Status": status(lines, "Processing", "Pending payment"),
        "Order Date": clock(lines),
        "First Name (Billing)": "Ann",
        "Email (Billing)": lines["user"],
        "Order Total Amount": 99,
        "SKU": lines["item"],
        "Item #": lines.groupby("order").cumcount() + 1,
        "Item Name": lines["title"],
        "Quantity (- Refund)": lines["quantity"],
        "Item Cost": lines["price"],
    }


def woocommerce_packed(lines):
    cells = [
        f"name:{line.title}|sku:{line.item}|quantity:{line.quantity}|total:{line.total}"
        for line in lines.itertuples()
    ]
    heads = lines[lines["first"]]
    return {
        "order_id": heads["order"],
        "order_date": clock(heads),
        "status": status(heads, "wc-completed", "wc-failed"),
        "billing_email": heads["user"],
        "line_items": heads["order"].map(
            pd.Series(cells, lines["order"]).groupby("order").agg(";".join)
        ),
    }


def square(lines):
    refunds = lines[lines["cancelled"]].assign(time=lambda rows: rows["time"] + pd.Timedelta("1h"))
    refunds[["quantity", "total"]] *= -1
    lines = pd.concat([lines, refunds], ignore_index=True)
    return {
        "Date": clock(lines, "%m/%d/%Y"),
        "Time": clock(lines, "%H:%M:%S"),
        "Time Zone": "Pacific Time (US & Canada)",
        "Category": "Drinks",
        "Item": lines["title"],
        "Qty": lines["quantity"].astype(float),
        "Price Point Name": "Regular",
        "SKU": lines["item"],
        "Gross Sales": "$99.00",
        "Net Sales": lines["total"].map("${:.2f}".format),
        "Transaction ID": lines["order"],
        "Event Type": np.where(lines["quantity"] > 0, "Payment", "Refund"),
        "Customer ID": lines["user"],
        "Customer Name": "A Person",
    }


def amazon(lines):
    return {
        "order-id": lines["order"],
        "order-item-id": lines.index,
        "purchase-date": clock(lines, "%Y-%m-%dT%H:%M:%S+00:00"),
        "payments-date": "2025-04-01T00:00:00+00:00",
        "order-status": status(lines, "Shipped", "Cancelled"),
        "buyer-email": lines["user"],
        "buyer-name": "A Person",
        "asin": "B0",
        "sku": lines["item"],
        "product-name": lines["title"],
        "quantity-purchased": lines["quantity"],
        "item-price": lines["total"],
        "shipping-price": 4,
    }


def etsy(lines):
    lines = lines[~lines["cancelled"]]
    return {
        "Sale Date": clock(lines, "%m/%d/%y"),
        "Item Name": lines["title"],
        "Buyer": lines["user"],
        "Quantity": lines["quantity"],
        "Price": lines["price"],
        "Item Total": lines["total"],
        "Transaction ID": lines.index,
        "Listing ID": lines["item"],
        "Date Paid": "04/01/2025",
        "Order ID": lines["order"],
        "SKU": "",
    }


def magento(lines):
    children = lines[lines["first"]].assign(parent="9", price=0)
    lines = pd.concat([lines.assign(parent=""), children], ignore_index=True)
    return {
        "increment_id": lines["order"],
        "item_id": lines.index,
        "parent_item_id": lines["parent"],
        "status": status(lines, "complete", "closed"),
        "created_at": clock(lines),
        "customer_email": lines["user"],
        "product_id": lines["product"],
        "sku": lines["item"],
        "name": lines["title"],
        "qty_ordered": lines["quantity"].map("{:.4f}".format),
        "price": lines["price"],
    }


def ga4(lines):
    """As JSON Lines. The visits that come first have no items."""
    visit = {"event_date": "20250217", "event_timestamp": 1739750400000000, "user_id": None}
    visit |= {"event_name": "page_view", "user_pseudo_id": "x", "ecommerce": {}, "items": []}
    events = [visit] * 250
    for order, rows in lines.groupby("order"):
        event = visit | {
            "event_timestamp": rows["time"].iloc[0].value // 1000,
            "user_pseudo_id": rows["user"].iloc[0],
            "ecommerce": {"transaction_id": order},
        }
        names = {"item": "item_id", "title": "item_name", "price": "price", "quantity": "quantity"}
        items = rows[list(names)].rename(columns=names).to_dict("records")
        events.append(event | {"event_name": "purchase", "items": items})
        events += [event | {"event_name": "refund"}] * int(rows["cancelled"].iloc[0])
    return "".join(json.dumps(event) + "\n" for event in events)


PLATFORMS = (shopify, woocommerce, woocommerce_packed, square, amazon, etsy, magento)
