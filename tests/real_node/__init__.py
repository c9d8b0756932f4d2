"""A one-node cluster with a real kubelet, container runtime, kube-proxy, scheduler and DNS. See docs/sandbox.md."""
