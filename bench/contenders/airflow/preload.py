"""An Airflow plugin. What the scheduler has imported before it forks, no task has to import again."""

import airflow.providers.apache.spark.operators.spark_submit
import airflow.providers.cncf.kubernetes.hooks.kubernetes
import airflow.providers.cncf.kubernetes.operators.pod
from dags import import_spark_on_k8s

import_spark_on_k8s()
import spark_on_k8s.client

