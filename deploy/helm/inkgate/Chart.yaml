apiVersion: v2
name: inkgate
description: A quality gate for handwritten signatures, with workers and gateways on your Kafka
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
