# The chart's values for addon-components.yaml. clusterctl takes a variable with an empty default
# for a required one, so those defaults are a space, which the manager ignores.
mode: ${REMORA_MODE:=Repair}
allow:
  - "${REMORA_ALLOW:= }"
rancher:
  url: "${REMORA_RANCHER_URL:= }"
extraArgs:
  - --read-only=${REMORA_READ_ONLY:=false}
