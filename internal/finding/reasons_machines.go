package finding

import "github.com/remora/remora/api/v1alpha1"

// Reasons about machines.
var (
	MachineAgentNeverCheckedIn = &Entry{
		Reason: "MachineAgentNeverCheckedIn", Area: Machines, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.MachinesJoinedCondition,
		Meaning:   "A machine's system agent has never reached Rancher.",
		Remedy:    "Read cloud-init's log on the machine.",
	}
	MachinePlanFailing = &Entry{
		Reason: "MachinePlanFailing", Area: Machines, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.MachinesJoinedCondition,
		Meaning:   "A machine has checked in, and its first plan fails.",
		Remedy:    "Read rancher-system-agent's journal on the machine.",
	}
	MachineNotJoined = &Entry{
		Reason: "MachineNotJoined", Area: Machines, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.MachinesJoinedCondition,
		Meaning:   "A machine's infrastructure is ready, and it has no Node.",
		Remedy:    "Read the bootstrap log on the machine.",
	}
)
