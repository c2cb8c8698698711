package activities

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/kube"
)

// readResult returns the report and the rows of the list that an executor's receipt vouches for.
func (j *job) readResult(
	ctx context.Context, pod *corev1.Pod, receipt *executor.Receipt,
) (report json.RawMessage, rows []json.RawMessage, err error) {
	if report, rows, err = j.transcript.Result(receipt); err == nil {
		return report, rows, nil
	}
	if pod == nil {
		return nil, nil, errors.New("the pod is gone")
	}
	// The runtime may still be flushing the last lines. If the log was followed, that stream may also lag behind.
	patience := 3 * time.Second
	if j.transcript.Begun() {
		patience += time.Duration(receipt.Lines) * 10 * time.Millisecond
	}
	err = kube.Until(ctx, patience, func(ctx context.Context) error {
		err := j.readLog(ctx, pod)
		if err == nil {
			report, rows, err = j.transcript.Result(receipt)
		}
		if err != nil {
			return kube.Waiting("%v", err)
		}
		return nil
	})
	return report, rows, err
}

func (j *job) readLog(ctx context.Context, pod *corev1.Pod) error {
	options := &corev1.PodLogOptions{Container: kube.MainContainer(pod)}
	log, err := j.cluster.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	return j.transcript.Read(log)
}
