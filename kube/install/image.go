package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/image"
	"github.com/drydock-ops/drydock/internal/program"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/rollout"
)

func (p *Plan) planImage(ctx context.Context) error {
	named := cmp.Or(p.request.Image, image.Repository(p.settings.Image))
	if named == "" {
		return api.BadInput("--image is missing; name a repository that you can push Drydock's image to and the cluster can pull from, " +
			"such as ghcr.io/me/drydock")
	}
	destination, err := image.ParseDestination(named)
	if err != nil {
		return err
	}
	contents := image.Contents{Path: kube.Program}
	if contents.Certificates, err = image.Certificates(); err != nil {
		return err
	}
	architectures, err := architecturesOf(ctx, p.request.Release.Cluster)
	if err != nil {
		return err
	}
	if contents.Programs, err = p.programs(ctx, architectures); err != nil {
		return err
	}
	p.Image, err = image.Build(destination, contents)
	return err
}

// architecturesOf returns those of all Linux nodes, because an executor runs wherever its target does.
func architecturesOf(ctx context.Context, cluster *kube.Cluster) (architectures []string, err error) {
	nodes, err := cluster.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, rollout.RefuseRejected(fmt.Errorf("listing the nodes, whose architectures the image needs: %w", err))
	}
	for _, node := range nodes.Items {
		if info := node.Status.NodeInfo; info.OperatingSystem == "linux" && !slices.Contains(architectures, info.Architecture) {
			architectures = append(architectures, info.Architecture)
		}
	}
	if len(architectures) == 0 {
		return nil, api.Refused("the cluster has no Linux node, so it is unknown which architecture the image needs; start one")
	}
	return architectures, nil
}

// programs takes each architecture's program from the user's files, and finds or builds the others.
func (p *Plan) programs(ctx context.Context, architectures []string) (programs map[string][]byte, err error) {
	programs = map[string][]byte{}
	for _, binary := range p.request.Binaries {
		var content []byte
		for _, architecture := range architectures {
			if content, err = program.Linux(ctx, architecture, binary, func() {}); err == nil {
				programs[architecture] = content
				break
			}
		}
		if err != nil {
			return nil, err
		}
	}
	for _, architecture := range architectures {
		if programs[architecture] != nil {
			continue
		}
		building := func() { p.request.Say("Building Drydock for linux/" + architecture + " with Go.") }
		if programs[architecture], err = program.Linux(ctx, architecture, "", building); err != nil {
			return nil, err
		}
	}
	return programs, nil
}
