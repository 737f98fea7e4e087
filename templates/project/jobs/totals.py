"""Adds up a day's orders by category. The orders are generated: read your own data here."""
import json
import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

date, rows = sys.argv[1], int(sys.argv[2])
spark = SparkSession.builder.getOrCreate()

orders = spark.range(rows).select(
    (F.col("id") % 5).alias("category"),
    (F.abs(F.hash("id", F.lit(date))) % 10000).alias("cents"),
)
totals = orders.groupBy("category").agg(F.count("*").alias("orders"), F.sum("cents").alias("cents")).collect()
for row in sorted(totals):
    print(f"{date}: category {row.category} had {row.orders} orders worth {row.cents / 100:,.2f}")
spark.stop()

# What a job writes here becomes its stage's output.
with open("/dev/termination-log", "w") as output:
    json.dump({"orders": sum(row.orders for row in totals), "cents": sum(row.cents for row in totals)}, output)
