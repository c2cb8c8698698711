apiVersion: v2
name: drydock
description: Destructive maintenance on Kubernetes, made safe
type: application
version: 0.1.0
# Drydock needs scheduling gates, native sidecars and ValidatingAdmissionPolicies.
kubeVersion: ">=1.30.0-0"
