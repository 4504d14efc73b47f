# The chart's values for addon-components.yaml. clusterctl takes a variable with an empty default
# for a required one, so those defaults are a space, which the manager ignores.
#
# clusterctl forgets the variables between an install and an upgrade, so without them nothing is written.
mode: ${REMORA_MODE:=ReadOnly}
allow:
  - "${REMORA_ALLOW:= }"
publish: ${REMORA_PUBLISH:=none}
rancher:
  url: "${REMORA_RANCHER_URL:= }"
extraArgs:
  - --read-only=${REMORA_READ_ONLY:=false}
resources:
  limits:
    memory: ${REMORA_MEMORY_LIMIT:=3Gi}
