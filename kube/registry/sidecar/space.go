package sidecar

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/drydock-ops/drydock/api"
)

// Space returns the space of the registry's volume, from the metrics of one of its gates. It returns the zero value if
// there is no gate, if the caller has no route to its pod, or if the store is a bucket.
func (d Deployment) Space(ctx context.Context) api.VolumeSpace {
	live, err := d.Read(ctx)
	if err != nil {
		return api.VolumeSpace{}
	}
	pods, _ := d.Pods(ctx, live) // Without pods there is nobody to ask.
	for _, pod := range pods {
		gate := gateOf(&pod.Spec)
		if gate == nil || pod.Status.PodIP == "" || pod.DeletionTimestamp != nil {
			continue
		}
		for _, port := range gate.Ports {
			if port.Name == "gate-metrics" {
				return scrapeSpace(ctx, net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port.ContainerPort))))
			}
		}
	}
	return api.VolumeSpace{}
}

func scrapeSpace(ctx context.Context, address string) api.VolumeSpace {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return api.VolumeSpace{}
	}
	// This transport ignores the environment's proxy, which has no route to a pod.
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return api.VolumeSpace{}
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return api.VolumeSpace{}
	}
	gauge := func(name string) (value int64, measured bool) {
		metrics := families[name].GetMetric()
		if len(metrics) == 0 {
			return 0, false
		}
		// A sample without a TYPE line is untyped. The getter of the other type returns 0.
		return int64(metrics[0].GetGauge().GetValue() + metrics[0].GetUntyped().GetValue()), true
	}
	free, measured := gauge("drydock_gate_volume_free_bytes")
	if !measured {
		return api.VolumeSpace{}
	}
	capacity, _ := gauge("drydock_gate_volume_capacity_bytes")
	return api.VolumeSpace{CapacityBytes: capacity, FreeBytes: free}
}
