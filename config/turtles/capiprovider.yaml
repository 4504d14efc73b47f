# Has Rancher Turtles install Remora from a ConfigMap. docs/install.md says how to make that.
apiVersion: turtles-capi.cattle.io/v1alpha1
kind: CAPIProvider
metadata:
  name: remora
  namespace: remora-system
spec:
  name: remora
  type: addon
  version: v0.1.0-dev
  fetchConfig:
    selector:
      matchLabels:
        provider-components: remora
  variables:
    # Repair, Observe or ReadOnly. Without it nothing is repaired.
    REMORA_MODE: Observe
  manager:
    # Only for flags that have no variable: one that the components already set is refused.
    additionalArgs:
      --stuck-after: 10m
