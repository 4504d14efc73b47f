package action

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/diagnose/agent"
	"github.com/remora/remora/internal/finding"
)

var restorePermissions = &Action{
	Name:    "RestorePermissions",
	Does:    "Creates the absent role or binding, or adds back the rules or the subject that it lacks.",
	Repairs: []*finding.Entry{finding.PermissionsChanged},
	OptIn:   true, NeedsAgent: true,

	NeedsManifest: always,
	// Whatever was added by hand stays.
	Plan: func(d *diagnose.Diagnosis, t Task) (changes []change.Change) {
		for _, slot := range d.Agent.Slots() {
			if !t.about(slot.Blank) {
				continue
			}
			switch live := slot.Live.(type) {
			case *rbacv1.ClusterRole:
				changes = append(changes, change.Edit(live, func(role *rbacv1.ClusterRole) { role.Rules = append(role.Rules, agent.AdminRules...) })...)
			case *rbacv1.ClusterRoleBinding:
				changes = append(changes, change.Edit(live, func(b *rbacv1.ClusterRoleBinding) { b.Subjects = append(b.Subjects, agent.Subject) })...)
			default:
				changes = append(changes, change.Create(t.Manifest.Like(slot.Blank)))
			}
		}
		return changes
	},
	Progress: endsWithWrite,
}
