package agent

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/text"
)

func objectsMissing(s *Snapshot, _ time.Time) []finding.Finding {
	d, deployed := s.Deployment.Found()
	switch {
	case s.Namespace.Absent():
		return one(finding.NamespaceMissing.On("Namespace "+rancher.Namespace,
			"Namespace cattle-system does not exist, so there is no agent and Rancher cannot reach this cluster."))
	case s.Deployment.Absent():
		return one(finding.AgentMissing.On(agentRef, "%s does not exist, so Rancher cannot reach this cluster.", agentRef))
	case deployed && d.DeletionTimestamp != nil:
		return one(finding.AgentMissing.On(agentRef, "%s is being deleted.", agentRef).
			ReportOnly("It is restored once it is gone. If that takes long, look at its finalizers."))
	}
	var findings []finding.Finding
	for _, obj := range s.missing() {
		ref := text.Short(read.Ref(obj))
		findings = append(findings, finding.ObjectMissing.On(ref, "%s does not exist, and the agent needs it.", ref))
	}
	return findings
}

// missing lists what RestoreObjects would create, apart from a new Deployment's own Secrets.
func (s *Snapshot) missing() []client.Object {
	var missing []client.Object
	for _, slot := range s.slots() {
		if slot.absent && s.needs(slot.blank) && (!isRBAC(slot.blank) || !s.removalMayBeMeant(slot.blank)) {
			missing = append(missing, slot.blank)
		}
	}
	if s.Deployment.Exists() && s.Credentials.Absent() {
		missing = append(missing, &corev1.Secret{ObjectMeta: inNamespace(s.mountedSecret())})
	}
	return missing
}

func isRBAC(obj client.Object) bool {
	switch obj.(type) {
	case *rbacv1.ClusterRole, *rbacv1.ClusterRoleBinding:
		return true
	}
	return false
}

// needs is false for an account or a role that someone has moved the agent off.
func (s *Snapshot) needs(obj client.Object) bool {
	d, deployed := s.Deployment.Found()
	ownAccount := !deployed || d.Spec.Template.Spec.ServiceAccountName == rancher.ServiceAccount
	switch obj.GetName() {
	case rancher.ServiceAccount, rancher.AdminBinding:
		return ownAccount
	case rancher.AdminRole:
		binding, bound := s.AdminBinding.Found()
		return ownAccount && (!bound || binding.RoleRef.Name == rancher.AdminRole)
	}
	return true
}

// removalMayBeMeant is true while the agent is connected without the absent role or binding, and
// for good once it has been for a while: a later disconnect has another cause. It is false if our
// own repair may have deleted the object, was cut short, and is still allowed.
func (s *Snapshot) removalMayBeMeant(obj client.Object) bool {
	const provenHarmless = time.Minute
	lasted := slices.ContainsFunc(s.Previous.Findings, func(f v1alpha1.Finding) bool {
		return f.Reason == finding.PermissionsChanged.Reason && f.Object == read.Ref(obj) && s.ReadAt.Sub(f.Since.Time) > provenHarmless
	})
	recreating := s.MayRecreate && slices.ContainsFunc(s.Previous.Repairs, func(r v1alpha1.Repair) bool {
		return r.Action == v1alpha1.RecreateImmutable && r.Outcome == v1alpha1.OutcomeStarted && r.Input == (finding.Finding{}).From(read.Ref(obj)).Input
	})
	return (lasted || s.Deployment.Exists() && s.Rancher.Connected()) && !recreating
}

var everything = []rbacv1.PolicyRule{
	{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}},
	{NonResourceURLs: []string{"*"}, Verbs: []string{"*"}},
}

var agentSubject = rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: rancher.Namespace, Name: rancher.ServiceAccount}

func permissionsChanged(s *Snapshot, _ time.Time) []finding.Finding {
	var findings []finding.Finding
	for _, slot := range s.slots() {
		if !isRBAC(slot.blank) || !s.needs(slot.blank) {
			continue
		}
		entry, fault := s.permissionFault(slot)
		if fault == "" {
			continue
		}
		ref := read.Ref(slot.blank)
		f := entry.On(ref, "%s %s, so Rancher may be unable to manage this cluster.", ref, fault).From(ref)
		// Only the API server's access to kubelets rests on the proxy binding.
		if s.Rancher.Connected() || slot.blank.GetName() == rancher.ProxyBinding {
			f = f.As(v1alpha1.SeverityWarning)
		}
		if slot.live != nil {
			f.Rival = s.rival(f, slot.live, "")
		}
		findings = append(findings, f)
	}
	return findings
}

func (s *Snapshot) permissionFault(slot slot) (*finding.Entry, string) {
	if slot.absent && s.removalMayBeMeant(slot.blank) {
		return finding.PermissionsChanged, "was removed while the agent was connected"
	}
	switch live := slot.live.(type) {
	case *rbacv1.ClusterRole:
		if covers, _ := validation.Covers(live.Rules, everything); live.Name == rancher.AdminRole && !covers {
			return finding.PermissionsChanged, "no longer grants everything"
		}
	case *rbacv1.ClusterRoleBinding:
		role := map[string]string{rancher.AdminBinding: rancher.AdminRole, rancher.ProxyBinding: rancher.ProxyRole}[live.Name]
		if live.RoleRef.Name != role {
			return finding.ImmutableFieldConflict, fmt.Sprintf("refers to role %s instead of %s", text.Short(live.RoleRef.Name), role)
		}
		if live.Name == rancher.AdminBinding && !slices.Contains(live.Subjects, agentSubject) {
			return finding.PermissionsChanged, "no longer names the agent's ServiceAccount"
		}
	}
	return nil, ""
}
