package finding

import "github.com/remora/remora/api/v1alpha1"

// AgentSettingsPending is about the cluster agent.
var AgentSettingsPending = &Entry{
	Reason: "AgentSettingsPending", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
	Condition: v1alpha1.AgentHealthyCondition,
	Meaning:   "The cluster is not connected, and its agent's settings were changed in Rancher: variables, tolerations, affinity, resources, the image, the registry or its pull secrets. Rancher delivers those only through the tunnel, which the agent may need them to open. The message names the settings, and never their values.",
	Remedy:    "Give the agent's Deployment those settings as the Rancher cluster has them. If one of them is wrong, correct it in Rancher.",
}
