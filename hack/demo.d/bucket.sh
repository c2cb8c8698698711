# shellcheck shell=bash disable=SC2154 # hack/up sources this file, and sets the variables that it uses.

# start_bucket adds the target "bucket" to the test bed: three replicas of a registry that stores its images in SeaweedFS.
start_bucket() {
  local node=10.244.0.1 service=10.96.0.51:5000 key=drydock-demo secret=drydock-demo-secret
  mkdir -p "$demo/seaweedfs"
  jq -n --arg key "$key" --arg secret "$secret" \
    '{identities: [{name: "demo", credentials: [{accessKey: $key, secretKey: $secret}], actions: ["Admin", "Read", "Write", "List"]}]}' >"$demo/seaweedfs/s3.json"
  serve seaweedfs "${there[@]}" "$WEED" server -dir="$demo/seaweedfs" -ip=$node -ip.bind=$node -master.telemetry=false \
    -master.volumeSizeLimitMB=256 -volume.max=100 -volume.minFreeSpace=0 -s3 -s3.config="$demo/seaweedfs/s3.json" -s3.port.iceberg=0
  await bucket_takes_writes "http://$node:8333/images" "$key:$secret"

  # Create the registry only once: applying the Deployment again would undo the changes that attach has made to it.
  if ! "${there[@]}" kubectl get deployment registry --namespace drydock-bucket >/dev/null 2>&1; then
    sed "s|REGISTRY_IMAGE|$registry_image|; s|S3_ENDPOINT|http://$node:8333|; s|ACCESS_KEY|$key|; s|SECRET_KEY|$secret|; s|SERVICE_IP|${service%:*}|" \
      "$here/demo.d/bucket.yaml" | "${there[@]}" kubectl apply -f - >/dev/null
  fi
  "${there[@]}" "$demo/bin/drydock" registry attach drydock-bucket/registry
  sed -i "/^targets:/a\\  bucket: {owner: platform, registry: {namespace: drydock-bucket, deployment: registry, hosts: [\"$service\"]}}" "$demo/worker.yaml"
  printf 'export BUCKET_REGISTRY=%q\n' "$service" >>"$demo/env"
}

# bucket_takes_writes URL KEYS creates the bucket if it is missing. In its first seconds SeaweedFS refuses writes.
bucket_takes_writes() {
  local s3=("${there[@]}" curl --noproxy '*' -fsS --max-time 20 --aws-sigv4 aws:amz:us-east-1:s3 --user "$2" -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -X PUT)
  "${s3[@]}" "$1" || true
  "${s3[@]}" --data-binary "$(printf '%4096s' '')" -H 'Content-Type: text/plain' "$1/probe"
}
