# The guest's first process. It runs from the second disk, beside the images and the kubeconfig.
set -eu
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
. /mnt/addresses

mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs run /run
mkdir -p /dev/pts /dev/shm
mount -t devpts pts /dev/pts
mount --make-rshared /
modprobe -a virtio_pci virtio_net virtio_rng overlay br_netfilter veth nf_conntrack

echo guest >/proc/sys/kernel/hostname
echo 1 >/proc/sys/net/ipv4/ip_forward
ip link set lo up
ip address add "$GUEST/24" dev eth0
ip link set eth0 up
ip route add "$SERVICES" via "$HOST"

# At the default weight the daemons starve the pods' probes, and pods restart.
echo '+cpu +memory +pids +cpuset' >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/daemons
echo 50 >/sys/fs/cgroup/daemons/cpu.weight
echo $$ >/sys/fs/cgroup/daemons/cgroup.procs

mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "isDefaultGateway": true,
  "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "$PODS"}}]}
END
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/toolbox:test"
cni.bin_dir = "/usr/lib/cni"
END
cat >/etc/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
resolvConf: ""
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
localStorageCapacityIsolation: false
END

containerd --log-level warn &
for attempt in $(seq 120); do [ -S /run/containerd/containerd.sock ] || sleep 1; done
for image in toolbox berth; do ctr --namespace k8s.io images import "/mnt/$image.tar"; done
# The guide to a first install names this image, and the guest can pull none.
ctr --namespace k8s.io images tag localhost/toolbox:test docker.io/library/busybox:1.37
kube-proxy --kubeconfig /mnt/kubeconfig --cluster-cidr "$PODS" --conntrack-max-per-core 0 &
kubelet --config /etc/kubelet.yaml --kubeconfig /mnt/kubeconfig --node-ip "$GUEST" --housekeeping-interval 60s --v 1 &
wait
