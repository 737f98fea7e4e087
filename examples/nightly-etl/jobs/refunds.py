"""Refunds by category. A refund of an order that was dropped does not count."""
from pyspark.sql import functions as F

import lake

refunds = lake.landed("refunds", "order_id long, refund_cents long").join(lake.read("orders"), "order_id")
lake.write(refunds.groupBy("category").agg(F.sum("refund_cents").alias("refund_cents")), "refunds")
