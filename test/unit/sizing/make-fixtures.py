"""Runs a job on real Spark, and copies its event log without this machine's details. See make-fixtures.ts."""
import json
import re
import sys
import tempfile
import time
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

fixtures = Path(sys.argv[1])
written = Path(tempfile.mkdtemp())
settings = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.eventLog.enabled": "true",
    "spark.eventLog.dir": str(written),
    "spark.eventLog.logStageExecutorMetrics": "true",
    "spark.executor.processTreeMetrics.enabled": "true",
    "spark.executor.metrics.pollingInterval": "1s",
    "spark.executor.heartbeatInterval": "2s",
    "spark.executor.memory": "4g",
    "spark.sql.adaptive.enabled": "false",
}
if pyspark.__version__.startswith("3"):
    settings["spark.shuffle.spill.numElementsForceSpillThreshold"] = "20000"
spark = SparkSession.builder.master("local-cluster[1,1,4096]").appName("fixture").config(map=settings).getOrCreate()

# The executor is far too large, one task in eight takes much longer than the others, and on Spark 3 the sort spills.
rows = spark.range(0, 400000, 1, 2).repartition(2).sortWithinPartitions(F.rand(1))
rows.write.format("noop").mode("overwrite").save()
spark.sparkContext.parallelize(range(8), 8).foreach(lambda task: time.sleep(40 if task == 7 else 0))

jvm, conf, app_id = spark._jvm, spark._jsc.sc().conf(), spark.sparkContext.applicationId
name = "spark-" + spark.version.replace(".", "")
spark.stop()


def codec(suffix):
    return jvm.org.apache.spark.io.CompressionCodec.createCodec(conf, suffix[1:])


def scrubbed(line):
    event = json.loads(line)
    if "Spark Properties" in event:
        kept = {key: value for key, value in event["Spark Properties"].items() if "/" not in value and len(value) < 80}
        event = {"Event": event["Event"], "Spark Properties": kept}
    for key, blank in {"Properties": {}, "User": "spark", "details": ""}.items():
        if key in event:
            event[key] = blank
    text = json.dumps(event, separators=(",", ":")).replace(app_id, name)
    return re.sub(r"(/[\w.@-]+)+/(?=[\w-]+\.py)", "", text) + "\n"


def copy(source, target):
    """Spark's own codecs read and write, and flush after each job as its listener does."""
    stream = jvm.java.io.FileInputStream(str(source))
    if source.suffix:
        stream = codec(source.suffix).compressedContinuousInputStream(stream)
    target.parent.mkdir(parents=True, exist_ok=True)
    out = jvm.java.io.FileOutputStream(str(target))
    if target.suffix:
        out = codec(target.suffix).compressedContinuousOutputStream(out)
    for line in bytes(stream.readAllBytes()).decode().splitlines():
        out.write(bytearray(scrubbed(line).encode()))
        if "SparkListenerJobEnd" in line:
            out.flush()
    out.close()


for source in written.rglob("[!.]*"):
    if source.is_file():
        target = fixtures / str(source.relative_to(written)).replace(app_id, name)
        copy(source, target)
        if source.parent == written:
            for suffix in [".zstd", ".lz4", ".snappy", ".lzf"]:
                copy(source, fixtures / suffix[1:] / (name + suffix))
print(written)
