//go:build e2e

// Package memberbed gives tests and benchmarks real databases, and a client that writes to them throughout.
package memberbed

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/drydock-ops/drydock/kube"
)

// Eventually waits until check returns nil.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	if check() != nil {
		require.EventuallyWithT(t, func(c *assert.CollectT) { assert.NoError(c, check()) }, 3*time.Minute, 200*time.Millisecond)
	}
}

// Keys is the database client that a Writer uses.
type Keys interface {
	Put(ctx context.Context, key string) error
	// Missing counts the keys that cannot be read back.
	Missing(keys []string) (int, error)
}

// Writer writes new keys until it is stopped, and remembers those that were acknowledged.
type Writer struct {
	t            testing.TB
	acknowledged []string
	count        atomic.Int64
	stop         func()
}

// Write starts a Writer, and returns once it has written some keys.
func Write(t testing.TB, keys Keys) *Writer {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	var writing sync.WaitGroup
	w := &Writer{t: t, stop: func() { cancel(); writing.Wait() }}
	writing.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			key := fmt.Sprintf("key-%d", i)
			once, done := context.WithTimeout(ctx, time.Second)
			if keys.Put(once, key) == nil {
				w.acknowledged = append(w.acknowledged, key)
				w.count.Add(1)
			}
			done()
			kube.Sleep(ctx, 5*time.Millisecond)
		}
	})
	t.Cleanup(w.stop)
	w.More()
	return w
}

// More waits until further writes have been acknowledged.
func (w *Writer) More() {
	w.t.Helper()
	goal := w.count.Load() + 100
	Eventually(w.t, func() error {
		if count := w.count.Load(); count < goal {
			return fmt.Errorf("%d of %d writes are acknowledged", count, goal)
		}
		return nil
	})
}

// Stop ends the writes, and returns the keys that were acknowledged.
func (w *Writer) Stop() []string {
	w.stop()
	return w.acknowledged
}

// LostNothing checks that writes still succeed, and that a client reads back every acknowledged key.
func (w *Writer) LostNothing(reader Keys) {
	w.t.Helper()
	w.More()
	keys := w.Stop()
	missing, err := reader.Missing(keys)
	require.NoError(w.t, err)
	require.Zero(w.t, missing, "of %d acknowledged keys", len(keys))
	w.t.Logf("all %d acknowledged keys were read back", len(keys))
}

type etcdKeys struct{ *clientv3.Client }

// EtcdClient returns a client of these servers.
func EtcdClient(t testing.TB, addresses ...string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: addresses, Logger: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// EtcdKeys returns an etcd client that a Writer can use.
func EtcdKeys(t testing.TB, addresses ...string) Keys { return etcdKeys{EtcdClient(t, addresses...)} }

func (k etcdKeys) Put(ctx context.Context, key string) error {
	_, err := k.Client.Put(ctx, key, key)
	return err
}

func (k etcdKeys) Missing(keys []string) (missing int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	all, err := k.Get(ctx, "key-", clientv3.WithPrefix())
	if err != nil {
		return len(keys), err
	}
	values := map[string]string{}
	for _, pair := range all.Kvs {
		values[string(pair.Key)] = string(pair.Value)
	}
	for _, key := range keys {
		if values[key] != key {
			missing++
		}
	}
	return missing, nil
}
