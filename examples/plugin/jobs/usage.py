"""Prices a customer's metered usage. The readings are generated: read your own data here."""
import json
import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

customer, rows = sys.argv[1], int(sys.argv[2])
spark = SparkSession.builder.getOrCreate()
cents = spark.range(rows).agg(F.sum(F.abs(F.hash("id", F.lit(customer))) % 10)).first()[0]
spark.stop()

with open("/dev/termination-log", "w") as output:
    json.dump({"cents": cents}, output)
