apiVersion: v2
name: ocm-async
description: A Kubernetes operator for fleets of clusters, on the Open Cluster Management APIs
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: '>=1.30.0-0'
