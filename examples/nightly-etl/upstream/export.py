"""Stands in for the shop's database: exports one day as CSV, with the flaws that real exports have.

The same date always gives the same files.
"""
import csv
import random
import sys
from pathlib import Path

ORDERS = 120_000
CATEGORIES = {"books": 1500, "garden": 4000, "kitchen": 3000, "sport": 5500, "toys": 2000}

date = sys.argv[1]
dice = random.Random(date)
folder = Path("/lake/landing") / date
folder.mkdir(parents=True, exist_ok=True)


def export(name, header, rows):
    with open(folder / f"{name}.csv", "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
    print(f"{name}: {len(rows)} rows")


products = [
    (f"P{index:03}", category, dice.randint(typical // 2, typical * 2))
    for index, (category, typical) in enumerate(list(CATEGORIES.items()) * 40)
]
orders, refunds = [], []
for order_id in range(1, ORDERS + 1):
    product_id, _, price = dice.choice(products)
    quantity = dice.choices([1, 2, 3, 0, ""], [70, 20, 8, 1, 1])[0]
    order = (order_id, dice.randint(1, 40_000), product_id, quantity)
    orders += [order] * dice.choices([1, 2], [98, 2])[0]
    if dice.random() < 0.04:
        refunds.append((order_id, price))

export("products", ["product_id", "category", "price_cents"], products)
export("orders", ["order_id", "customer_id", "product_id", "quantity"], orders)
export("refunds", ["order_id", "refund_cents"], refunds)
