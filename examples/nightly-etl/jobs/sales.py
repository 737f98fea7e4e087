"""Orders, customers and revenue by category."""
from pyspark.sql import functions as F

import lake

sales = lake.read("orders").groupBy("category").agg(
    F.count("*").alias("orders"),
    F.countDistinct("customer_id").alias("customers"),
    F.sum("total_cents").alias("gross_cents"),
)
lake.write(sales, "sales")
