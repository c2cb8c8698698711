# shellcheck shell=bash
# Dynamic volumes for a cluster of several nodes, from Rancher's local-path-provisioner. There are two storage classes:
#
#   local    the default: a directory on one node, chosen when the first pod that uses the volume is scheduled
#   shared   a directory that all nodes see

# Each node mounts its own $STATE/NODE/local at LOCAL_DISK.
LOCAL_DISK=$STATE/local SHARED_DISK=$STATE/shared

start_provisioner() {
  await kubectl get serviceaccount default --namespace kube-system
  kubectl apply --filename - <<YAML
apiVersion: v1
kind: ConfigMap
metadata: {name: local-path-config, namespace: kube-system}
data:
  config.json: |
    {"storageClassConfigs": {
      "local": {"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": ["$LOCAL_DISK"]}]},
      "shared": {"sharedFileSystemPath": "$SHARED_DISK"}}}
  setup: /bin/busybox mkdir -p -m 0777 "\$VOL_DIR"
  teardown: /bin/busybox rm -rf "\$VOL_DIR"
  helperPod.yaml: |
    {apiVersion: v1, kind: Pod, metadata: {name: helper}, spec: {containers: [{name: helper, image: "localhost/pause:testbed"}]}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations: {storageclass.kubernetes.io/is-default-class: "true", defaultVolumeType: local}
provisioner: rancher.io/local-path
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: shared}
provisioner: rancher.io/local-path
YAML
  start local-path-provisioner start --kubeconfig kubeconfig --namespace kube-system --service-account-name default
}
