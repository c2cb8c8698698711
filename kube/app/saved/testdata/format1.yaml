# What a deletion keeps in format 1: its record in the ledger, a Secret with one saved object, and a held volume. Never change this file.
record:
  format: 1
  target: shop
  operation: delete-shop
  namespace: drydock
  at: "2026-01-01T00:00:00Z"
  until: "2026-01-08T00:00:00Z"
  state: kept
  complete: true
  batches:
    - {name: drydock-undo-abcdefghijkl, secrets: 1, objects: 1, sha256: d2712c422eaf568ad6ff038efbc0e76b9bc7edd574f614cbd6b00ec8b00ae786}
secret:
  metadata:
    name: drydock-undo-abcdefghijkl-0
    namespace: drydock
    labels: {undo.drydock.io/deletion: drydock-delete-shop-ef79e02b6e}
    annotations: {undo.drydock.io/app: shop, undo.drydock.io/operation: delete-shop, helm.sh/resource-policy: keep}
  type: drydock.io/saved-objects
  immutable: true
  data:
    objects.jsonl.gz: H4sIAAAAAAACAz2Nuw7CMAxFd76i8sxSRtbOrOxuY4pFG0d5FKEq/147IDYf39cOb9wIrt3l3IHHlZzeORZSHMV9lHbAwHeKicUrwtaDii/2ZoVB/IPnGwZ7rpTRYcaWsjZzJMqZ/Zzgt5ACTl/hKS1VuDX1UBX+8UkWKdGEcSkEtdbTASRJaeatAAAA
volume:
  metadata:
    name: data
    uid: volume-1
    labels: {undo.drydock.io/deletion: drydock-delete-shop-ef79e02b6e}
    annotations:
      undo.drydock.io/app: shop
      undo.drydock.io/operation: delete-shop
      undo.drydock.io/until: "2026-01-08T00:00:00Z"
      undo.drydock.io/volume-uid: volume-1
      undo.drydock.io/claim-uid: claim-1
      undo.drydock.io/reclaim-policy: Delete
      undo.drydock.io/delete-object: "true"
  spec:
    persistentVolumeReclaimPolicy: Retain
    claimRef: {namespace: shop, name: data, uid: claim-1}
  status: {phase: Released}
