apiVersion: v2
name: drydock
description: Destructive maintenance on Kubernetes, made safe
type: application
version: 0.1.0
# Scheduling gates, native sidecars and admission policies.
kubeVersion: ">=1.30.0-0"
