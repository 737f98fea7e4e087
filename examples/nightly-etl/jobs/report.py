"""Joins sales and refunds into the morning's report, as Parquet and as text."""
from pathlib import Path

from pyspark.sql import functions as F

import lake

report = (
    lake.read("sales")
    .join(lake.read("refunds"), "category", "left")
    .fillna(0, "refund_cents")
    .withColumn("net_cents", F.col("gross_cents") - F.col("refund_cents"))
    .cache()
)
lake.write(report, "report")

LINE = "{:<10}{:>8}{:>11}{:>15}{:>13}{:>15}"
lines = [f"Sales for {lake.date}", LINE.format("category", "orders", "customers", "gross", "refunded", "net")]
for row in report.orderBy(F.desc("net_cents")).collect():
    amounts = (f"{cents / 100:,.2f}" for cents in (row.gross_cents, row.refund_cents, row.net_cents))
    lines.append(LINE.format(row.category, row.orders, row.customers, *amounts))

text = "\n".join(lines)
Path(f"/lake/report-{lake.date}.txt").write_text(text + "\n")
print(text)
