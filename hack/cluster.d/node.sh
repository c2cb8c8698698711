# shellcheck shell=bash disable=SC2154 # hack/cluster, which sources this file, sets $self.
# The nodes of hack/cluster. Each keeps its state and its logs in $STATE/NODE.
#
# A single node runs in the cluster's own namespaces. With several, node N has namespaces of its own inside those,
# the address 10.244.0.1N on the cluster's bridge, and the pod network 10.244.N.0/24.

node_ip() { if several_nodes; then echo "10.244.0.1${1#node-}"; else echo "$CONTROL_IP"; fi; }
node_pods() { if several_nodes; then echo "10.244.${1#node-}.0/24"; else echo 10.244.0.0/24; fi; }

# containers NODE ARGUMENT... runs ctr against a node's containerd.
containers() { ctr --address "$STATE/$1/containerd.sock" --namespace k8s.io "${@:2}"; }

running_nodes() {
  local node
  for node in $(nodes); do [[ ! -e $STATE/$node/containerd.sock ]] || echo "$node"; done
}

configure_node() {
  local dir=$STATE/$1
  mkdir -p "$dir"/{log,cni,local}
  cd "$dir" || exit
  sed "s|127.0.0.1|$CONTROL_IP|" "$STATE/kubeconfig" >kubeconfig
  # restrict_oom_score_adj and oomScoreAdj are set because root may lack CAP_SYS_RESOURCE in a sandbox.
  cat >containerd.toml <<TOML
version = 2
root = "$dir/containerd"
state = "/run/containerd"
grpc.address = "$dir/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:testbed"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni" }
TOML
  cat >cni/10-pods.conflist <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true,
 "ipam": {"type": "host-local", "dataDir": "/run/ipam", "subnet": "$(node_pods "$1")", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
  cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$dir/containerd.sock
address: $(node_ip "$1")
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
clusterDNS: [$CONTROL_IP]
clusterDomain: cluster.local
podLogsDir: $dir/log/pods
volumePluginDir: $dir/volume-plugins
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
nodeLeaseDurationSeconds: 16
YAML
}

# prepare_machine HOSTNAME sets up new namespaces as booting sets up a machine.
prepare_machine() {
  local pair
  hostname "$1"
  mount -t tmpfs tmpfs /run
  mount --make-rshared /
  ip link set lo up
  # Chromium drops its requests whenever an address appears, as an IPv6 one would with every pod.
  [[ ! -d /proc/sys/net/ipv6 ]] || echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
  # The kubelet insists on these values. It is shown private copies, so that the host's stay as they are.
  mkdir /run/sysctl
  for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    [[ -e /proc/sys/${pair%=*} ]] || continue
    echo "${pair#*=}" >"/run/sysctl/${pair//\//.}"
    mount --bind "/run/sysctl/${pair//\//.}" "/proc/sys/${pair%=*}"
  done
}

# start_proxy ADDRESS
start_proxy() {
  start kube-proxy --kubeconfig kubeconfig --bind-address "$1" --cluster-cidr "$PODS" --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0 --oom-score-adj 0
}

run_node() {
  cd "$STATE/$1" || exit
  # The kubelet has two fixed paths, which must not be shared between nodes or with the host.
  mkdir -p /var/lib/kubelet /var/log/containers
  mount -t tmpfs tmpfs /var/lib/kubelet
  mount -t tmpfs tmpfs /var/log/containers
  start containerd --config containerd.toml
  await containers "$1" version
  load_image "$1" localhost/pause:testbed "$STATE/pause" '["/bin/sh","-c","trap exit TERM; /bin/busybox sleep 99d & wait"]'
  start kubelet --config kubelet.yaml --kubeconfig kubeconfig --root-dir "$PWD/kubelet" --cert-dir "$PWD/pki" --node-ip "$(node_ip "$1")"
  start_proxy "$(node_ip "$1")"
}

# The functions below are for a cluster of several nodes, and run inside the cluster's namespaces.

start_node() {
  [[ ! -e /run/$1.pid ]] || return 0
  ip netns add "$1"
  ip link add "$1" master lan0 up type veth peer name eth0 address "02:00:00:00:00:0${1#node-}" netns "$1"
  ip route replace "$(node_pods "$1")" via "$(node_ip "$1")"
  setsid nsenter "--net=/run/netns/$1" unshare --mount --uts --pid --fork --kill-child --mount-proc \
    "$self" boot_node "$1" </dev/null >>"$STATE/$1/log/boot.log" 2>&1 &
  echo $! >"/run/$1.pid"
  await containers "$1" version
}

# boot_node runs as process 1 of a node's namespaces.
boot_node() {
  local other
  prepare_machine "$1"
  ip addr add "$(node_ip "$1")/24" dev eth0
  ip link set eth0 up
  ip route add default via "$CONTROL_IP"
  for other in $(nodes); do
    [[ $other == "$1" ]] || ip route add "$(node_pods "$other")" via "$(node_ip "$other")"
  done
  mount --bind "$STATE/$1/local" "$LOCAL_DISK"
  run_node "$1"
  wait
}

kill_node() {
  local first
  [[ -e /run/$1.pid ]] || return 0
  # The link goes first, so that peers see silence and not closed connections, as with a real power cut.
  ip link delete "$1"
  first=$(pgrep --parent "$(<"/run/$1.pid")")
  kill -KILL "$first"
  await test ! -e "/proc/$first"
  ip netns delete "$1"
  rm "/run/$1.pid" "$STATE/$1/containerd.sock"
}

# cut_rule ACTION NODE applies an iptables action to the rules that keep a node and its pods from the API server. Both
# directions are dropped, because an open watch would otherwise still deliver its next events.
cut_rule() {
  local addresses
  addresses=$(node_ip "$2"),$(node_pods "$2")
  iptables --wait "$1" OUTPUT --destination "$addresses" --protocol tcp --sport 6443 --jump DROP &&
    iptables --wait "$1" INPUT --source "$addresses" --protocol tcp --dport 6443 --jump DROP
}
is_cut() { cut_rule --check "$1" 2>/dev/null; }
cut_node() { is_cut "$1" || cut_rule --insert "$1"; }
heal_node() { ! is_cut "$1" || cut_rule --delete "$1"; }
