package activities

import (
	"cmp"
	"context"
	"crypto/ecdh"
	"crypto/hpke"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

const logName = "log"

// logs holds bytes and not a string, because a program may print anything, and JSON keeps only valid UTF-8.
func logs(l *ledger.Ledger, id string) ledger.Collection[[]byte] {
	return ledger.Attached[[]byte](l, id)
}

// keepLog copies the end of an executor's log to the ledger before its pod is deleted. Admission may be closed meanwhile,
// so it neither waits long nor fails.
func (a *Activities) keepLog(ctx context.Context, j *job, pod *corev1.Pod) {
	reading, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := logs(a.Ledger, j.ID).Put(ctx, ledger.Record[[]byte]{Name: logName, Value: a.tail(reading, j.Operation, pod)}); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not keep the executor's log")
	}
}

// tail returns the end of the logs of a pod's containers, in the order in which they run.
func (a *Activities) tail(ctx context.Context, op *Operation, pod *corev1.Pod) []byte {
	tail := executor.Tail{Own: !op.Plan.Foreign}
	containers := kube.Containers(&pod.Spec)
	for _, container := range containers {
		if len(containers) > 1 {
			tail.Note("container " + container.Name)
		}
		// Fewer lines than bytes can fit, so the kubelet need not send any earlier ones.
		options := &corev1.PodLogOptions{Container: container.Name, TailLines: new(int64(api.MaxLogBytes))}
		log, err := a.Cluster.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
		if err == nil {
			err = tail.Add(log)
			_ = log.Close() // The log has been read, so closing cannot lose anything.
		}
		if err != nil {
			tail.Note(fmt.Sprintf("the log could not be read: %v", err))
		}
	}
	return tail.Bytes()
}

// ReadLog returns the log of an operation's executor, encrypted for the caller.
func (a *Activities) ReadLog(ctx context.Context, request api.LogRequest) ([]byte, error) {
	key, err := hpke.DHKEM(ecdh.X25519()).NewPublicKey(request.PublicKey)
	if err != nil {
		return nil, api.BadInput(`publicKey is not an X25519 key; to read a log, run "drydock logs ID"`)
	}
	text, err := a.log(ctx, request.ID)
	if err != nil {
		return nil, err
	}
	return hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES128GCM(), nil, text)
}

func (a *Activities) log(ctx context.Context, id string) ([]byte, error) {
	op, err := loaded(a.find(ctx, id))
	if err != nil {
		return nil, err
	}
	if op.PodUID == "" {
		return nil, api.Refused(`operation %s has started no executor, so it has no log; `+
			`if it has child operations, "drydock list --target %s" shows them`, id, op.Target)
	}
	// The pod is looked for first. It is deleted only after its log was kept, so one of the two is always found.
	if op.Termination == nil && op.Phase != ledger.Finished {
		pods, err := a.Cluster.Pods(ctx, op.Scope())
		if err != nil {
			return nil, err
		}
		if pod := kube.ByUID(pods, op.PodUID); pod != nil {
			return a.tail(ctx, op, pod), nil
		}
	}
	kept, err := logs(a.Ledger, id).Find(ctx, logName)
	if kept == nil {
		return nil, cmp.Or(err, api.Refused("the log of operation %s was not kept: "+
			"its pod vanished, or an earlier version of Drydock ran it", id))
	}
	return *kept, nil
}
