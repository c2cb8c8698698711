package activities

import (
	"context"
	"crypto/ecdh"
	"crypto/hpke"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/podlog"
	"github.com/drydock-ops/drydock/kube"
)

// A log is kept as a packed podlog.Tail. Operations of earlier versions have its plain text instead.
const (
	tailName  = "log-tail"
	plainName = "log"
)

func logs(l *ledger.Ledger, id string) ledger.Collection[[]byte] {
	return ledger.Attached[[]byte](l, id)
}

// keepLog copies the end of an executor's log to the ledger before its pod is deleted. Admission may be closed meanwhile,
// so it neither waits long nor fails.
func (a *Activities) keepLog(ctx context.Context, j *job, pod *corev1.Pod) {
	reading, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	packed, err := a.tail(reading, j.Operation, pod).Pack()
	if err == nil {
		err = logs(a.Ledger, j.ID).Put(ctx, ledger.Record[[]byte]{Name: tailName, Value: packed})
	}
	if err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not keep the executor's log")
	}
}

// keptLog returns what keepLog stored, or nil.
func (a *Activities) keptLog(ctx context.Context, id string) (*podlog.Tail, error) {
	packed, err := logs(a.Ledger, id).Find(ctx, tailName)
	if packed == nil || err != nil {
		return nil, err
	}
	tail, err := podlog.Unpack(*packed)
	return &tail, err
}

// tail returns the end of the logs of a pod's containers, in the order in which they run.
func (a *Activities) tail(ctx context.Context, op *Operation, pod *corev1.Pod) (tail podlog.Tail) {
	for _, container := range kube.Containers(&pod.Spec) {
		options := corev1.PodLogOptions{Container: container.Name, TailLines: new(int64(podlog.TailLines))}
		tail.Add(container.Name, a.logSource(ctx, op, pod, options))
	}
	return tail
}

func (a *Activities) logSource(ctx context.Context, op *Operation, pod *corev1.Pod, options corev1.PodLogOptions) podlog.Source {
	options.Timestamps = true
	return func(visit func(podlog.Line) bool) error {
		log, err := a.Cluster.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &options).Stream(ctx)
		if err != nil {
			return err
		}
		defer log.Close()
		return podlog.Scan(log, !op.Plan.Foreign, visit)
	}
}

// ReadLog returns the log of an operation's executor, encrypted for the caller.
func (a *Activities) ReadLog(ctx context.Context, request api.LogRequest) ([]byte, error) {
	seal, err := sealer(request.PublicKey)
	if err != nil {
		return nil, err
	}
	text, err := a.log(ctx, request.ID)
	if err != nil {
		return nil, err
	}
	return seal(text)
}

func sealer(publicKey []byte) (func(text []byte) ([]byte, error), error) {
	key, err := hpke.DHKEM(ecdh.X25519()).NewPublicKey(publicKey)
	if err != nil {
		return nil, api.BadInput(`publicKey is not an X25519 key; to read a log, run "drydock logs ID"`)
	}
	return func(text []byte) ([]byte, error) {
		return hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES128GCM(), nil, text)
	}, nil
}

func (a *Activities) log(ctx context.Context, id string) ([]byte, error) {
	op, err := loaded(a.find(ctx, id))
	if err != nil {
		return nil, err
	}
	if op.PodUID == "" {
		return nil, noExecutor(op)
	}
	// The pod is looked for first. It is deleted only after its log was kept, so one of the two is always found.
	if !executorIsOver(op) {
		pod, err := a.executorPod(ctx, op)
		if err != nil {
			return nil, err
		}
		if pod != nil {
			return a.tail(ctx, op, pod).Text(), nil
		}
	}
	kept, err := a.keptLog(ctx, id)
	if err != nil {
		return nil, err
	}
	if kept != nil {
		return kept.Text(), nil
	}
	plain, err := logs(a.Ledger, id).Find(ctx, plainName)
	switch {
	case err != nil:
		return nil, err
	case plain == nil:
		return nil, api.Refused("the log of operation %s was not kept: its pod vanished, or an earlier version of Drydock ran it", id)
	}
	return *plain, nil
}

// executorIsOver reports whether the ledger has as much of the executor's log as it ever will.
func executorIsOver(op *Operation) bool { return op.Termination != nil || op.Phase == ledger.Finished }

// executorPod returns the pod that was allowed to run, or nil if it does not exist.
func (a *Activities) executorPod(ctx context.Context, op *Operation) (*corev1.Pod, error) {
	pods, err := a.Cluster.Pods(ctx, op.Scope())
	return kube.ByUID(pods, op.PodUID), err
}

func noExecutor(op *Operation) error {
	return api.Refused("operation %s has started no executor, so it has no log; %s", op.ID, childrenHint(op))
}

func childrenHint(op *Operation) string {
	return `if it has child operations, "drydock list --children --target ` + op.Target + `" shows them`
}
