apiVersion: v2
name: sparkdag
description: A sparkdag worker, and the accounts that it and its Spark drivers need
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
