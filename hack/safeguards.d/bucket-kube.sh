# shellcheck shell=bash
unit "bucket on Kubernetes: a credential in a spec" kube/registry/credentials.go 's/if isSecret\(name, text\)/if false/' ./kube/registry CannotBeUsedSafely
unit "bucket on Kubernetes: storage middleware" kube/registry/bucket.go 's/return checkMiddleware\(s\)/return nil/' ./kube/registry CannotBeUsedSafely
unit "bucket on Kubernetes: another name for the server" kube/registry/users.go 's/location.Endpoint = ""//' ./kube/registry UsersAreFound
unit "bucket on Kubernetes: settings that cannot be read" kube/registry/users.go 's/p.object\); err != nil/p.object); err != nil \&\& false/' ./kube/registry UsersAreFound
unit "bucket on Kubernetes: a writer without a gate" kube/volume/writers.go 's/len\(users\) > 0/len(users) < 0/' ./kube/registry/sidecar WriteToTheBucket
unit "bucket on Kubernetes: a gate on another server" kube/registry/sidecar/certify.go 's/case guarded != location/case guarded.Bucket != location.Bucket/' ./kube/registry/sidecar WriteToTheBucket
unit "bucket on Kubernetes: an exclusive run's gates" kube/registry/sidecar/admission.go 's/a.Mode == Online && a.Node == EveryNode/a.Node == EveryNode/' ./kube/registry/sidecar OfABucketWaits
unit "bucket on Kubernetes: a descriptor cache in Redis" kube/registry/sidecar/attach.go 's/live.CachesInRedis\(\)/false/' ./kube/registry/sidecar CacheInRedis
unit "identity: a token for Kubernetes" kube/identity.go 's/token.Audience != ""/true/' ./kube OnlyResembles
unit "identity: another variable" kube/identity.go 's/slices.Contains\(identityVariables, v.Name\)/true/' ./kube OnlyResembles
unit "identity: a mount that hides something" kube/identity.go 's/&& !hides/\&\& (hides || true)/' ./kube OnlyResembles
bed "bucket on Kubernetes: keys that are copied" kube/registry/credentials.go 's/if v.ValueFrom == nil/if v.ValueFrom = nil; true/; s/if isSecret\(name, text\)/if false/' ./e2e RegistryInABucket
