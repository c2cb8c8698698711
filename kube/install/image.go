package install

import (
	"bytes"
	"cmp"
	"context"
	"debug/buildinfo"
	"fmt"
	"maps"
	"os"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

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
	if contents.Programs, err = p.programs(ctx); err != nil {
		return err
	}
	p.architectures = slices.Sorted(maps.Keys(contents.Programs))
	if info, err := buildinfo.Read(bytes.NewReader(contents.Programs[p.architectures[0]])); err == nil {
		p.version = releaseVersion(info.Main.Version)
	}
	if err := p.checkVersion(); err != nil {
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

// programs returns those of the user's files, and finds or builds one for each other architecture of the nodes and of the
// release's image. A pool of nodes may be empty today.
func (p *Plan) programs(ctx context.Context) (programs map[string][]byte, err error) {
	needed, err := architecturesOf(ctx, p.request.Release.Cluster)
	if err != nil {
		return nil, err
	}
	programs = map[string][]byte{}
	for _, binary := range p.request.Binaries {
		architecture := cmp.Or(architectureOf(binary), needed[0])
		if programs[architecture], err = program.Linux(ctx, architecture, binary, func() {}); err != nil {
			return nil, err
		}
	}
	current, _ := p.request.Release.Values["image"].(string)
	for _, architecture := range slices.Concat(needed, image.Architectures(ctx, current)) {
		if programs[architecture] != nil {
			continue
		}
		building := func() { p.request.Say("Building Drydock for linux/" + architecture + " with Go.") }
		switch content, err := program.Linux(ctx, architecture, "", building); {
		case err == nil:
			programs[architecture] = content
		case slices.Contains(needed, architecture):
			return nil, err
		default:
			p.warn("image", fmt.Sprintf("unlike the present one, it will not run on %s, which no node has now: %v", architecture, err))
		}
	}
	return programs, nil
}

// architectureOf returns "" for a file that is no Go program.
func architectureOf(file string) string {
	if stat, err := os.Stat(file); err != nil || !stat.Mode().IsRegular() {
		return ""
	}
	if info, err := buildinfo.ReadFile(file); err == nil {
		for _, setting := range info.Settings {
			if setting.Key == "GOARCH" {
				return setting.Value
			}
		}
	}
	return ""
}

// releaseVersion returns the version that Go recorded in the form of a label, or "" if it recorded none.
func releaseVersion(recorded string) string {
	parsed, err := version.ParseSemantic(recorded)
	if err != nil {
		return ""
	}
	return "v" + parsed.WithBuildMetadata("").String()
}

// checkVersion refuses to replace the worker with an older one, which would not start on a ledger that was migrated.
func (p *Plan) checkVersion() error {
	own, errOwn := version.ParseSemantic(p.version)
	installed, errInstalled := version.ParseSemantic(p.request.Release.Version)
	if errOwn == nil && errInstalled == nil && own.LessThan(installed) && !p.request.Downgrade {
		return api.Refused("nothing was changed: %s runs Drydock %s, and this would replace it with the older %s, which may refuse its "+
			"ledger; use a newer CLI, or add --downgrade", p.request.Release, p.request.Release.Version, p.version)
	}
	return nil
}
