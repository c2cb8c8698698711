# shellcheck shell=bash
scan=internal/registry/objectstore
unit "scan: an unknown server's listings are guarded" $scan/scan.go 's/guarded: !s.listsCompletely\(\)/guarded: false/' ./$scan OmitsKeys
unit "scan: tags that a listing omits" $scan/scan_guarded.go 's/r.tagNamed\(path.Base\(dir\)\)/_ = path.Base(dir)/' ./$scan OmitsKeys
unit "scan: links that a listing omits" $scan/scan_guarded.go 's/each\(ctx, len\(omitted\),/each(ctx, 0,/' ./$scan OmitsKeys
unit "scan: no range begins inside a directory" $scan/ranges.go 's/return dir \+ "0"/return dir + "\/\\U0010FFFF"/' ./$scan NeverBeginInside
unit "scan: a listing that is out of order" $scan/ranges.go 's/if o.name <= previous/if o.name == previous/' ./$scan OutOfOrder
unit "scan: a repository waits for all of its keys" $scan/scan_complete.go 's/return k.mayHold\(r.parts\)/return false/' ./$scan BothWaysOfListing
unit "scan: guarded manifests wait for omitted blobs" $scan/repository.go 's/postpone := r.guarded \|\| /postpone := /' ./$scan FoundLate
unit "scan: a blob that appears late is kept" $scan/blobs.go 's/if !s.guarded \{/if false {/' ./$scan FoundLate
unit "scan: cache: a blob that was written again" $scan/cache.go 's/ && m.modified == blob.Used//' ./$scan CacheNeverHides
unit "scan: cache: it is updated before blobs go" $scan/cache_update.go 's/^\t\ts.updating.Wait\(\)/\t\t_ = wave/' ./$scan BeforeItsBlobIsDeleted
unit "scan: cache: garbage is dropped" $scan/cache_update.go '/Node\).Garbage\)/d' ./$scan BeforeItsBlobIsDeleted
unit "scan: cache: what others removed is dropped" $scan/cache.go 's/ \|\| len\(blobs\) < len\(manifests\)//' ./$scan AnotherCollectorRemoved
unit "scan: cache: a pack that nothing needs is deleted" $scan/cache_update.go 's/ \|\| all == 0//' ./$scan AnotherCollectorRemoved
unit "scan: cache: a pack that was not replaced is deleted" $scan/cache_update.go 's/= err == nil, w.failed/= true, w.failed/' ./$scan CannotBeUsed
unit "scan: ages count from the head start" $scan/scan.go 's/s.now\(\).Add\(-s.early.age\(\)\)/s.now()/' ./$scan AgesCountFromTheFirstListing
