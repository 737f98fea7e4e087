"""Drops repeated and empty orders, and prices the rest."""
from pyspark.sql import functions as F

import lake

orders = lake.landed("orders", "order_id long, customer_id long, product_id string, quantity int")
products = lake.landed("products", "product_id string, category string, price_cents long")

priced = (
    orders.where(F.col("quantity") > 0)
    .dropDuplicates(["order_id"])
    .join(products, "product_id")
    .select("order_id", "customer_id", "category", (F.col("quantity") * F.col("price_cents")).alias("total_cents"))
)
lake.write(priced, "orders")
