package look

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/program"
	"github.com/drydock-ops/drydock/internal/progress"
	"github.com/drydock-ops/drydock/kube"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
)

// Work is something that only reads a store. The same value is used on both sides: Run on the user's machine, and Serve
// in the pod.
type Work[Input, Report any] struct {
	// Command names the hidden command "drydock executor COMMAND ROOT", which calls Serve.
	Command string
	Do      func(ctx context.Context, root string, input Input, progress func(api.Progress)) (Report, error)
}

// line is one JSON value of the pod's output. The last has the Report, and all others have Progress.
type line[Report any] struct {
	Progress *api.Progress `json:"progress,omitempty"`
	Report   *Report       `json:"report,omitempty"`
	Error    *api.Error    `json:"error,omitempty"`
}

// Run does the work in a pod that lives only as long as this call. Like the work itself, it may return both a report and
// an error.
func (w Work[Input, Report]) Run(ctx context.Context, p *Plan, input Input, show func(api.Progress)) (report Report, err error) {
	phase := func(name string) { show(api.Progress{Phase: name}) }
	args, cluster := []string{"executor", w.Command, p.Live.Root}, p.workload.Cluster
	err = p.withPod(ctx, kuberegistry.LookCommand, nil, phase, func(pod *corev1.Pod) error {
		const file = programDir + "/drydock"
		err := send(ctx, inPod(cluster, pod), file, func(arch string) ([]byte, error) {
			defer phase("sending the program")
			return program.Linux(ctx, arch, p.options.Binary, func() {
				phase("building a static program for linux/" + arch + " with Go, which takes some minutes the first time")
			})
		})
		if err == nil {
			report, err = w.call(ctx, inPod(cluster, pod), append([]string{file}, args...), input, show)
		}
		return err
	})
	if errors.Is(err, errNoCommand) && p.options.Image != "" {
		// Drydock's own image has no shell, and needs none. Its first process waits for an input that never comes.
		err = p.withPod(ctx, []string{kube.Program}, args, phase, func(pod *corev1.Pod) (err error) {
			report, err = w.call(ctx, inPod(cluster, pod), append([]string{kube.Program}, args...), input, show)
			return err
		})
	}
	if errors.Is(err, errNoCommand) {
		err = api.Refused("image %s has no shell with uname, cat, chmod and sha256sum, so Drydock cannot send its program into it; "+
			"add --image with an image that has them, such as --image alpine:3, or with Drydock's own", p.pod.Spec.Containers[0].Image)
	}
	return report, err
}

func (Work[Input, Report]) call(
	ctx context.Context, run execute, command []string, input Input, show func(api.Progress),
) (report Report, err error) {
	encoded, err := json.Marshal(input)
	if err != nil {
		return report, err
	}
	output, sink := io.Pipe()
	defer output.Close()
	go func() { sink.CloseWithError(run(ctx, bytes.NewReader(encoded), sink, command...)) }()
	for lines := json.NewDecoder(output); ; {
		var l line[Report]
		switch err := lines.Decode(&l); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return report, errors.New("the pod's output ended before its report was complete; try again")
		case err != nil:
			return report, err
		case l.Report != nil:
			return *l.Report, l.Error.Err()
		case l.Progress != nil:
			show(*l.Progress)
		}
	}
}

// Serve is the pod's side of Run.
func (w Work[Input, Report]) Serve(ctx context.Context, root string, in io.Reader, out io.Writer) error {
	var input Input
	decoder := json.NewDecoder(in)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&input); err != nil {
		return fmt.Errorf("the program in the pod does not understand its input; use --binary or --image of the same version: %w", err)
	}
	if err := kuberegistry.AdoptAccess(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines := json.NewEncoder(out)
	show, stop := progress.Relay(func(p api.Progress) {
		if lines.Encode(line[Report]{Progress: &p}) != nil {
			cancel() // Nobody is waiting for the report any more.
		}
	})
	report, err := w.Do(ctx, root, input, show)
	stop()
	return lines.Encode(line[Report]{Report: &report, Error: api.AsError(err)})
}
