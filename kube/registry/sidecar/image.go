package sidecar

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
	"github.com/drydock-ops/drydock/kube/rollout"
)

var everything = metav1.ListOptions{}

// checkImage refuses a gate image that comes from this same registry. Once the registry was down, its new pods could
// not pull the gate's image, and so could never start. It also refuses if the restart would have to pull another of the
// pod's images from there while no pod serves.
func (a *Attachment) checkImage(ctx context.Context, image string, hosts []string, pods []corev1.Pod) error {
	if _, err := name.ParseReference(image); err != nil {
		return api.BadInput("the gate's image is not a valid reference: %v", err)
	}
	known, err := a.knownAddresses(ctx, a.bare, a.registry, pods)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		known = append(known, parseAddress(host, "--host"))
	}
	if via := servesImage(known, image); via != "" {
		return api.Refused("image %s comes from this same registry (by %s), so the registry could not restart once it is down; "+
			"use --image with an image from another registry", image, via)
	}
	for _, c := range kube.Containers(&a.bare.Spec) {
		via := servesImage(known, c.Image)
		if via != "" && c.ImagePullPolicy == corev1.PullAlways && !a.plan.Live.Overlaps {
			return a.ownImage(c, via)
		}
	}
	return nil
}

// ownImage is the refusal to take down a registry that serves the image of one of its own containers.
func (d Deployment) ownImage(c corev1.Container, via string) error {
	return api.Refused("%s could not start again, because image %s of its container %s comes from this same registry (by %s); "+
		"give that container a copy of the image from another registry", d.workload(), c.Image, c.Name, via)
}

// knownAddresses returns the addresses of the registry that the cluster shows.
func (d Deployment) knownAddresses(ctx context.Context, template *corev1.PodTemplateSpec, registry *kuberegistry.Registry,
	pods []corev1.Pod,
) ([]address, error) {
	services, err := d.Cluster.CoreV1().Services(d.Namespace).List(ctx, everything)
	if err != nil {
		return nil, rollout.RefuseRejected(fmt.Errorf("listing the Services of namespace %s: %w", d.Namespace, err))
	}
	ingresses, err := d.Cluster.NetworkingV1().Ingresses(d.Namespace).List(ctx, everything)
	if err != nil {
		return nil, rollout.RefuseRejected(fmt.Errorf("listing the Ingresses of namespace %s: %w", d.Namespace, err))
	}
	return addresses(template, registry, pods, services.Items, ingresses.Items), nil
}

// servesImage is serves for the host of an image. No registry serves a reference that is not valid.
func servesImage(known []address, image string) string {
	ref, err := name.ParseReference(image)
	if err != nil {
		return ""
	}
	return serves(known, ref.Context().RegistryStr())
}

// address is one way to reach the registry. An empty host matches any node, and port 0 matches any port. Via names
// where the address was found, such as "Service hub".
type address struct {
	host string
	port int32
	via  string
}

func parseAddress(text, via string) address {
	if _, rest, ok := strings.Cut(text, "://"); ok {
		text = rest
	}
	text, _, _ = strings.Cut(strings.ToLower(text), "/")
	if host, _, err := net.SplitHostPort(text); err == nil {
		return address{strings.TrimSuffix(host, "."), kuberegistry.Port(text), via}
	}
	return address{strings.Trim(text, "[]."), 443, via}
}

// serves checks whether the host of an image reference matches one of the known addresses. It returns where that
// address was found, or "" if none matches.
func serves(known []address, registry string) string {
	want := parseAddress(registry, "")
	for _, a := range known {
		host := a.host == want.host ||
			a.host == "" && couldBeNode(want) ||
			strings.HasSuffix(a.host, ".svc") && strings.HasPrefix(want.host, a.host+".") ||
			strings.HasPrefix(a.host, "*.") && strings.HasSuffix(want.host, a.host[1:])
		if host && (a.port == 0 || a.port == want.port) {
			return a.via
		}
	}
	return ""
}

// couldBeNode reports whether an address might be that of a node. A DNS name on the default port is most likely a
// public registry, so it does not count.
func couldBeNode(a address) bool {
	_, err := netip.ParseAddr(a.host)
	return err == nil || a.host == "localhost" || a.port != 443
}

func addresses(template *corev1.PodTemplateSpec, registry *kuberegistry.Registry, pods []corev1.Pod,
	services []corev1.Service, ingresses []networkingv1.Ingress,
) (known []address) {
	if registry.URL != "" {
		known = append(known, parseAddress(registry.URL, "its http.host"))
	}
	for _, pod := range pods {
		for _, ip := range pod.Status.PodIPs {
			known = append(known, address{ip.IP, kuberegistry.Port(registry.Addr), "pod " + pod.Name})
		}
		for _, port := range registry.Container.Ports {
			for _, host := range []string{"localhost", "127.0.0.1", pod.Spec.NodeName, pod.Status.HostIP} {
				if port.HostPort != 0 && host != "" {
					known = append(known, address{host, port.HostPort, "hostPort " + strconv.Itoa(int(port.HostPort))})
				}
			}
		}
	}
	for _, service := range services {
		selector := service.Spec.Selector
		if len(selector) == 0 || !labels.SelectorFromSet(selector).Matches(labels.Set(template.Labels)) {
			continue
		}
		known = append(known, serviceAddresses(&service)...)
		for _, ingress := range ingresses {
			known = append(known, ingressAddresses(&ingress, service.Name)...)
		}
	}
	return known
}

func serviceAddresses(service *corev1.Service) (known []address) {
	via, qualified := "Service "+service.Name, service.Name+"."+service.Namespace
	hosts := slices.Concat([]string{service.Name, qualified, qualified + ".svc"}, service.Spec.ClusterIPs, service.Spec.ExternalIPs)
	for _, balancer := range service.Status.LoadBalancer.Ingress {
		hosts = append(hosts, balancer.IP, balancer.Hostname)
	}
	for _, host := range hosts {
		if host != "" {
			known = append(known, address{host, 0, via})
		}
	}
	for _, port := range service.Spec.Ports {
		if port.NodePort != 0 {
			known = append(known, address{"", port.NodePort, via})
		}
	}
	return known
}

func ingressAddresses(ingress *networkingv1.Ingress, service string) (known []address) {
	ours := func(b *networkingv1.IngressBackend) bool {
		return b != nil && b.Service != nil && b.Service.Name == service
	}
	for _, rule := range ingress.Spec.Rules {
		routed := rule.HTTP != nil &&
			slices.ContainsFunc(rule.HTTP.Paths, func(p networkingv1.HTTPIngressPath) bool { return ours(&p.Backend) })
		if rule.Host != "" && (routed || ours(ingress.Spec.DefaultBackend)) {
			known = append(known, address{rule.Host, 0, "Ingress " + ingress.Name})
		}
	}
	return known
}
