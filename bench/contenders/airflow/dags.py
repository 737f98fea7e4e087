"""Turns one of the benchmark's workloads into an Airflow DAG. Each operator is imported only by the DAGs that use it."""

import sys
import types
from datetime import timedelta

from airflow.sdk import DAG, chain, literal

POLL_SECONDS = 0.1


def import_spark_on_k8s():
    # spark-on-k8s 0.12.1 imports one function from a module that Airflow 3 no longer has.
    module = sys.modules.setdefault("airflow.utils.template", types.ModuleType("airflow.utils.template"))
    module.literal = literal
    from spark_on_k8s.airflow.operators import SparkOnK8SOperator

    return SparkOnK8SOperator


def spark_on_k8s(spec, task_id, args):
    options = {}
    if spec["deferred"]:
        options = {"deferrable": True}
    elif spec["tuned"]:
        options = {"poll_interval": POLL_SECONDS}
    return import_spark_on_k8s()(
        task_id=task_id,
        # Its own suffix is the time in seconds, which two runs can share.
        app_name=task_id + "-{{ run_id }}-{{ ti.try_number }}",
        image=spec["image"],
        app_path=spec["main"],
        app_arguments=args,
        namespace=spec["namespace"],
        driver_node_selector=spec["nodeSelector"],
        **options,
    )


def pod(spec, task_id, args):
    from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator

    options = {}
    if spec["tuned"]:
        options = {
            "get_logs": False,
            "startup_check_interval_seconds": POLL_SECONDS,
            "base_container_status_polling_interval": POLL_SECONDS,
            "on_finish_action": "keep_pod",
            "deferrable": spec["deferred"],
        }
    return KubernetesPodOperator(
        task_id=task_id,
        name=task_id,
        image=spec["image"],
        arguments=["driver", spec["main"], *args],
        namespace=spec["namespace"],
        service_account_name="spark",
        node_selector=spec["nodeSelector"],
        **options,
    )


def spark_submit(spec, task_id, args):
    from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator

    return SparkSubmitOperator(task_id=task_id, application=spec["main"], application_args=args, conf=spec["conf"])


OPERATORS = {"spark-on-k8s": spark_on_k8s, "pod": pod, "spark-submit": spark_submit}


def build(spec):
    retries = {"retries": 1, "retry_delay": timedelta(0)} if spec["shape"] == "spot" else {}
    with DAG(spec["name"], schedule=None, default_args=retries, is_paused_upon_creation=False) as dag:
        tasks = [OPERATORS[spec["operator"]](spec, f"s{index}", args) for index, args in enumerate(spec["scripts"])]
        if spec["shape"] == "chain":
            chain(*tasks)
    return dag
