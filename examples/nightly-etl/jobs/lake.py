"""What the jobs share: a session, and one day's slice of the lake."""
import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
date = sys.argv[1]


def landed(name, schema):
    return spark.read.csv(f"/lake/landing/{date}/{name}.csv", schema=schema, header=True)


def read(table):
    return spark.read.parquet(f"/lake/{table}/date={date}")


def write(frame, table):
    """Replaces the day's partition and no other, so a rerun or a backfill is safe."""
    frame.write.mode("overwrite").parquet(f"/lake/{table}/date={date}")
