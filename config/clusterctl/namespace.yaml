apiVersion: v1
kind: Namespace
metadata:
  name: remora-system
  labels:
    cluster.x-k8s.io/provider: addon-remora
