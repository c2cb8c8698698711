package member

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
	"github.com/drydock-ops/drydock/kube"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

// site finds the pods and the credentials of a target's database.
type site struct {
	Config
	cluster *kube.Cluster
}

func (s site) list(ctx context.Context, selector string) ([]corev1.Pod, error) {
	list, err := s.cluster.CoreV1().Pods(s.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("listing the pods that match %s in namespace %s: %w", selector, s.Namespace, err)
	}
	return list.Items, nil
}

// backend returns a client for the member in a pod. It reads the credentials and lists the servers on each call,
// because both can change during a move. The pod is nil if it is gone.
func (s site) backend(ctx context.Context, pod *corev1.Pod) (_ member.Backend, err error) {
	access := member.Access{Username: s.Username}
	if pod != nil {
		access.Self = s.server(pod, s.Container)
		access.Self.Leaving = pod.DeletionTimestamp != nil
	}
	if access.Password, err = s.password(ctx); err != nil {
		return nil, err
	}
	if access.TLS, err = s.tlsConfig(ctx); err != nil {
		return nil, err
	}
	if access.Peers, err = s.servers(ctx, s.Selector, s.Container); err != nil {
		return nil, err
	}
	access.Peers = slices.DeleteFunc(access.Peers, func(peer member.Server) bool { return peer.Pod == access.Self.Pod })
	if s.Coordinators != "" {
		access.Coordinators, err = s.servers(ctx, s.Coordinators, "")
	}
	return databases[s.Backend].open(access), err
}

// standing asks the database about the member that runs in a pod.
func (s site) standing(ctx context.Context, pod *corev1.Pod) (member.Standing, error) {
	backend, err := s.backend(ctx, pod)
	if err != nil {
		return member.Standing{}, err
	}
	return backend.Inspect(ctx)
}

func (s site) server(pod *corev1.Pod, container string) member.Server {
	server := member.Server{Pod: pod.Name, Hostname: cmp.Or(pod.Spec.Hostname, pod.Name), Labels: pod.Labels, IP: pod.Status.PodIP}
	if kubemember.Down(pod, container) == "" {
		server.Address = net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(cmp.Or(s.Port, databases[s.Backend].port)))
	}
	return server
}

// servers returns the running pods that match a selector. It leaves out a deleted pod unless the finalizer and the
// preStop hook keep it running, because such a pod may still answer but is about to stop.
func (s site) servers(ctx context.Context, selector, container string) (servers []member.Server, err error) {
	all, err := s.list(ctx, selector)
	if err != nil {
		return nil, err
	}
	claims, err := s.cluster.CoreV1().PersistentVolumeClaims(s.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the PVCs of namespace %s: %w", s.Namespace, err)
	}
	byName := map[string]*corev1.PersistentVolumeClaim{}
	for i := range claims.Items {
		byName[claims.Items[i].Name] = &claims.Items[i]
	}
	for _, pod := range all {
		server := s.server(&pod, container)
		server.Leaving = s.trigger(&pod, func(name string) *corev1.PersistentVolumeClaim { return byName[name] }) != ""
		if server.Address != "" && (pod.DeletionTimestamp == nil || (kubemember.Guarded(&pod) && kubemember.Hooked(&pod))) {
			servers = append(servers, server)
		}
	}
	return servers, nil
}

// trigger reports whether a member's pod or its PVC is being deleted. It returns "" if neither is.
func (c Config) trigger(pod *corev1.Pod, claims func(name string) *corev1.PersistentVolumeClaim) api.MemberTrigger {
	if pod.DeletionTimestamp != nil {
		return api.MemberPodDeleted
	}
	for _, volume := range kubemember.DataVolumes(pod, c.Volume) {
		name := kubemember.ClaimName(pod, volume)
		if name != "" && pod.Status.Phase == corev1.PodRunning {
			claim := claims(name)
			if claim == nil || claim.DeletionTimestamp != nil || kubemember.ClaimGone(pod, claim) {
				return api.MemberClaimDeleted
			}
		}
	}
	return ""
}

func (s site) secret(ctx context.Context, name string) (map[string][]byte, error) {
	secret, err := s.cluster.CoreV1().Secrets(s.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, kube.Found(err, "Secret", s.Namespace+"/"+name)
	}
	return secret.Data, nil
}

func (s site) password(ctx context.Context) (string, error) {
	if s.Secret == "" {
		return "", nil
	}
	data, err := s.secret(ctx, s.Secret)
	key := cmp.Or(s.SecretKey, databases[s.Backend].secretKey)
	// A Secret that was created from a file usually ends with that file's newline.
	password := strings.TrimRight(string(data[key]), "\r\n")
	if err == nil && password == "" {
		err = api.Refused("Secret %s/%s has nothing under the key %q; set the target's secretKey to the key that holds the password",
			s.Namespace, s.Secret, key)
	}
	return password, err
}

func (s site) tlsConfig(ctx context.Context) (*tls.Config, error) {
	if s.TLS == nil {
		return nil, nil
	}
	config := &tls.Config{ServerName: s.TLS.ServerName}
	if s.TLS.Secret == "" {
		return config, nil
	}
	data, err := s.secret(ctx, s.TLS.Secret)
	if err != nil {
		return nil, err
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(data["ca.crt"]) {
		return nil, api.Refused("Secret %s/%s has no certificate under the key ca.crt; store the CA's certificate there, in PEM format",
			s.Namespace, s.TLS.Secret)
	}
	if len(data[corev1.TLSCertKey]) > 0 {
		own, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
		if err != nil {
			return nil, api.Refused("tls.crt and tls.key of Secret %s/%s are not a valid key pair: %v", s.Namespace, s.TLS.Secret, err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}

func (s site) runs(pod corev1.Pod) bool { return kubemember.Down(&pod, s.Container) == "" }
